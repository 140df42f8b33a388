// What a program has that the plainest one lacks. The minimizer takes away all that a bug can do without, so
// the traits of a minimized program are what its bug needs, and equal traits are evidence of one cause.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "oracles/target.h"

namespace diverge {

struct Traits {
  std::set<std::string> statements;  // as `describe` gives them
  std::set<std::string> conditions;  // on inputs, steps and options: "an empty tensor", "backward"

  auto operator<=>(const Traits&) const = default;
};

// Visits the compiled nodes, each with the values that describe it: none for those in the state's
// definitions.
void for_each_described_node(const Program& program, const std::vector<CallValues>& values,
                             const std::function<void(const Node&, const std::vector<CallValues>&)>& visit);

// `values` are from Target::inspect, and may be empty.
Traits traits_of(const Program& program, const std::vector<CallValues>& values);

// Without the Python that Dynamo traces away, for a bug that lies in what it hands on.
Traits traits_in_graph(const Program& program, const std::vector<CallValues>& values);

// Those of the conditions that are not about statements.
std::set<std::string> conditions_of(const Program& program, const std::vector<CallValues>& values);

// " of integers", or empty for floats. Widths are conditions of the whole program.
std::string_view operand_sort(const Node& node, const std::vector<CallValues>& values);

// The op, the sort of dtype that it reads and the optional arguments that it is given. Spellings of one thing
// read alike. Empty for a statement that only names a number.
std::string describe(const Program& program, const Node& node, const std::vector<CallValues>& values);

// The one of `statements` that the fewest programs have.
std::string rarest(const std::set<std::string>& statements);

std::string to_string(const Traits& traits);

}  // namespace diverge
