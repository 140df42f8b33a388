// From a graph to a plan, and the passes on plans, in the order in which they run. A plan can be executed
// after any of them.
#pragma once

#include "engine/compile/loops/plan.h"

namespace diverge::compile::loops {

// A kernel for each instruction, or a few, each with a buffer of its own. The environment's assertions are
// scheduled as early as their symbols allow.
//
// `input_strides` has an entry for each of the first inputs, whose strides the guards fix. The kernels read
// those where they lie. Any other input is copied at run time, unless it happens to be contiguous.
Plan lower(const Graph& graph, const ShapeEnv& env, const std::vector<Exprs>& input_strides = {});

// Computes values in the kernels that read them, where that repeats little work, and drops the kernels that
// nothing then needs. Must come first: it relies on no buffer being written after it has been read.
void fuse(Plan& plan);

// Drops a copy whose source is not needed afterwards, so that updates and scatters write in place.
void reinplace(Plan& plan);

// Gives a new buffer the storage of a dead one of the same size.
void reuse_buffers(Plan& plan);

}  // namespace diverge::compile::loops
