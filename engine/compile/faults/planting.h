// The ways in which a fault is planted, and the lists of them, a file for each part of the compiler.
#pragma once

#include "engine/compile/faults/faults.h"

namespace diverge::compile {

// Each replaces the pass `stage` by one that also makes `mistake`, before or after its proper work.
Fault before(std::string_view stage, std::string_view name, std::string_view description, GraphPass mistake);
Fault after(std::string_view stage, std::string_view name, std::string_view description, GraphPass mistake);

std::vector<Fault> capture_faults();
std::vector<Fault> rule_faults();
std::vector<Fault> graph_faults();
std::vector<Fault> guard_faults();
std::vector<Fault> loop_faults();

}  // namespace diverge::compile
