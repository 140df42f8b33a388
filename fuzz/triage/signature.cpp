#include "fuzz/triage/signature.h"

#include "oracles/likeness.h"

namespace diverge {

std::string symptom_signature(const Build& build, const Verdict& verdict) {
  return fmt::format("{} {}: {}", build.target, name(verdict.kind), verdict.symptom);
}

std::string change_signature(const Build& build, const Blame& blame) {
  if (!blame.cure.empty()) return fmt::format("{} hunk {}", build.target, blame.cure);
  return fmt::format("{} change to {} in {}", build.target, blame.stage, build.id);
}

std::string traits_signature(const Build& build, const Verdict& verdict, const Blame& blame,
                             const Traits& traits) {
  return fmt::format("{} {} in {}{}{}{}: {}", build.target, manner_of(verdict), blame.stage,
                     blame.culprit.empty() ? "" : ", ", blame.culprit, blame.stale ? " (stale)" : "",
                     to_string(traits));
}

Traits traits_for(const Blame& blame, const Program& program, const std::vector<CallValues>& values) {
  const bool is_past_python = has_host_code(program) && !blame.stale && blame.stage != "dynamo";
  return is_past_python ? traits_in_graph(program, values) : traits_of(program, values);
}

std::string with_standing(const std::string& signature, Standing standing) {
  return signature + (standing == Standing::Regression ? ", a regression"
                      : standing == Standing::Old      ? ", old"
                                                       : "");
}

std::string manner_of(const Verdict& verdict) {
  // The innermost frame of a process that dies is a matter of chance.
  if (is_fatal(verdict.kind)) return std::string(name(verdict.kind));
  return fmt::format("{} {}", is_silent(verdict.kind) ? "wrong" : name(verdict.kind), verdict.symptom);
}

}  // namespace diverge
