// The failures that are not held against a compiler as they stand, for both targets and for exported scripts.
#pragma once

#include <span>
#include <string_view>

#include "oracles/trace.h"

namespace diverge {

enum class Ruling : uint8_t {
  Machine,         // the machine's trouble: exit status 3
  Declined,        // the compiler says that it does not take the program: inconclusive
  Optional,        // a check that either side may make alone: inconclusive
  DataDependent,   // a finding of that minor kind
  NotImplemented,  // and of that one
  Counts,          // no excuse, whatever a later row says
};

struct Excuse {
  // Alternatives between '|'. In each, the parts between '*' must occur in the evidence in that order.
  std::string_view pattern;
  Ruling ruling;
  std::string_view reason;
  std::string_view releases;  // of PyTorch, that are known to need the row
  std::string_view example;   // evidence that this row is the first to match
};

std::span<const Excuse> excuses();

// Whether an Excuse with this pattern would match. An empty one matches nothing.
bool matches(std::string_view pattern, const Failure& failure);

// The first row that matches, or null.
const Excuse* excuse_for(const Failure& failure);

// Throws EnvironmentError if the failure is the machine's.
void rule_out_machine(const Failure& failure);

}  // namespace diverge
