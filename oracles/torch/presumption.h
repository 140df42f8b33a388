// Compilers presume that an unbacked size is not a 1 which broadcasts. Where it is, PyTorch fails a run-time
// assertion, such as `u1 >= 3`, that reads like one of a real bug. The engine knows why it declines.
#pragma once

#include "engine/ir/program.h"
#include "oracles/trace.h"

namespace diverge {

bool comes_from_unbacked_broadcast(const Failure& failure, const Program& program);

}  // namespace diverge
