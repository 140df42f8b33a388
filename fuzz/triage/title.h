// A finding's one line: the ops, what goes wrong, where, and on what condition.
#pragma once

#include <string>

#include "oracles/target.h"

namespace diverge {

// "div(rounding_mode='trunc') of integers: wrong values in Inductor, with a strided input". The program is a
// minimized one. `values` are from Target::inspect, and may be empty.
std::string title_of(const Program& program, const std::vector<CallValues>& values, const Verdict& verdict,
                     const Blame& blame);

}  // namespace diverge
