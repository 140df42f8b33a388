// Finds a minimized program's essential ops in a larger one, and takes them out of it. If the larger program
// then stops diverging, it showed the same bug, and that has cost one run in place of a minimization.
#pragma once

#include <string>
#include <vector>

#include "oracles/target.h"

namespace diverge {

// Ops, each with its form, the optional arguments that it is given, and the sort of dtype that it reads.
// The most telling one is first.
using Pattern = std::vector<std::string>;

// `values` are from Target::inspect, here and below.
Pattern pattern_of(const Program& minimized, const std::vector<CallValues>& values);

// An entry for each statement at the top level of the function, in the terms of a pattern.
std::vector<std::string> describe_statements(const Program& program, const std::vector<CallValues>& values);

bool contains(const std::vector<std::string>& statements, const Pattern& pattern);

// The program without the statements that are described as `key`. Their results become arguments that hold
// the eager values, and their operands become outputs, so that a bug before or after them still shows.
Program take_out(const Program& program, const std::vector<CallValues>& values, const std::string& key);

}  // namespace diverge
