// Where, in a row of builds, a bug came and went.
#pragma once

#include "oracles/verdict.h"

namespace diverge {

// What one build does with a program.
enum class Health : uint8_t { Good, Bad, Unusable };

std::string_view name(Health health);

// With `expected`, only that sort of divergence is bad, and another hides the answer. Without, a build
// on which both sides reject the program is good, as it must be for a missing error.
Health health_of(const Verdict& verdict, const std::optional<Verdict>& expected);

// Positions in a list of builds, oldest first.
struct Transitions {
  std::optional<int> first_bad;
  std::optional<int> first_good;  // after `first_bad`
};

Transitions find_transitions(const std::vector<Health>& builds);

}  // namespace diverge
