#include "oracles/torch/presumption.h"

#include <regex>

#include "oracles/native/native_target.h"

namespace diverge {

bool comes_from_unbacked_broadcast(const Failure& failure, const Program& program) {
  static const std::regex kUnbackedSymbol(R"(\bu\d+\b)");
  if (failure.kind != FailureKind::Raised || failure.type != "RuntimeError") return false;
  if (!std::regex_search(failure.message.substr(0, failure.message.find('\n')), kUnbackedSymbol))
    return false;
  const Verdict verdict = make_native_target({})->confirm(program);
  return verdict.outcome == Outcome::Inconclusive && verdict.reason.ends_with("is broadcast to the other");
}

}  // namespace diverge
