#include "oracles/torch/presumption.h"

#include <cctype>

#include "oracles/judge/excuses.h"
#include "oracles/native/native_target.h"

namespace diverge {
namespace {

// Such as u0.
bool names_unbacked_symbol(const std::string& line) {
  const auto at = [&](size_t i) { return static_cast<unsigned char>(i < line.size() ? line[i] : ' '); };
  for (size_t i = line.find('u'); i != std::string::npos; i = line.find('u', i + 1)) {
    if (std::isalnum(at(i - 1)) == 0 && std::isdigit(at(i + 1)) != 0) return true;
  }
  return false;
}

}  // namespace

bool comes_from_unbacked_broadcast(const Failure& failure, const Program& program) {
  if (failure.kind != FailureKind::Raised || failure.type != "RuntimeError" || excuse_for(failure))
    return false;
  if (!names_unbacked_symbol(failure.message.substr(0, failure.message.find('\n')))) return false;
  const Verdict verdict = make_native_target({})->confirm(program);
  return verdict.outcome == Outcome::Inconclusive && verdict.reason.ends_with("is broadcast to the other");
}

}  // namespace diverge
