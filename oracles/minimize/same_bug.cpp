#include <algorithm>
#include <charconv>

#include "oracles/likeness.h"
#include "oracles/minimize/minimize.h"

namespace diverge {
namespace {

int output_index(std::string_view observation) {
  constexpr std::string_view kPrefix = "out";
  int index = -1;
  if (observation.starts_with(kPrefix))
    std::from_chars(observation.data() + kPrefix.size(), observation.data() + observation.size(), index);
  return index;
}

}  // namespace

Predicate same_bug(Target& target, const Verdict& verdict) {
  const bool fatal = is_fatal(verdict.kind);
  const bool isolate = fatal && target.profile().shares_process;
  Predicate predicate;
  predicate.inspect = [&target, isolate](const Program& program) {
    return isolate ? std::nullopt : target.inspect(program);
  };
  predicate.holds = [&target, verdict, isolate](std::span<const Program> programs) {
    std::vector<bool> results;
    if (isolate) {
      for (const Program& program : programs)
        results.push_back(same_failure(target.confirm(program), verdict));
    } else {
      for (const Run& run : target.search(programs)) results.push_back(same_failure(run.verdict, verdict));
    }
    return results;
  };
  // Edits that are tried side by side are often overtaken by one of them, so wide batches waste more than
  // they share.
  constexpr int kWidestBatch = 4;
  predicate.batch_size = std::min(target.batch_size(), kWidestBatch);
  predicate.needs_valid =
      !fatal && verdict.kind != Kind::MissingError && verdict.kind != Kind::SchemaViolation;
  predicate.step = verdict.step;
  for (const std::string& name : {verdict.observation, verdict.partner}) {
    if (const int index = output_index(name); index >= 0) predicate.outputs.push_back(index);
  }
  return predicate;
}

}  // namespace diverge
