#include "fuzz/triage/bisection.h"

#include <array>

#include "oracles/likeness.h"

namespace diverge {

std::string_view name(Health health) {
  constexpr std::array<std::string_view, 3> kNames = {"good", "bad", "unusable"};
  return kNames.at(static_cast<int>(health));
}

Health health_of(const Verdict& verdict, const std::optional<Verdict>& expected) {
  if (verdict.diverges()) return !expected || same_sort(verdict, *expected) ? Health::Bad : Health::Unusable;
  // Both sides raising is just what the fix of a missing error looks like.
  const bool now_raises =
      verdict.outcome == Outcome::Invalid && (!expected || expected->kind == Kind::MissingError);
  return verdict.outcome == Outcome::Agree || now_raises ? Health::Good : Health::Unusable;
}

Transitions find_transitions(const std::vector<Health>& builds) {
  Transitions found;
  for (int i = 0; i < builds.size(); ++i) {
    if (builds[i] == Health::Bad && !found.first_bad) found.first_bad = i;
    if (builds[i] == Health::Good && found.first_bad && !found.first_good) found.first_good = i;
  }
  return found;
}

}  // namespace diverge
