// The strides that eager mode gives to new tensors and to views, for symbolic sizes. Every answer describes
// memory correctly. It is also eager mode's, by guards, except where that turns on an unbacked size being 0
// or 1.
#pragma once

#include "engine/compile/capture/memory.h"

namespace diverge::compile {

// A layout that fills its storage.
struct Dense {
  std::vector<int> order;  // outermost first
  Exprs strides;
};

Dense contiguous_layout(ShapeEnv& env, const Exprs& sizes);
// Throws InvalidProgram unless there are four sizes.
Dense channels_last_layout(const Exprs& sizes);
Dense pointwise_layout(ShapeEnv& env, const Exprs& sizes, const std::vector<Geometry>& operands);
Dense preserved_layout(ShapeEnv& env, const Geometry& tensor);

// False if an unbacked size decides it.
bool is_contiguous(ShapeEnv& env, const Geometry& tensor);
// Whether `contiguous` gives back the tensor itself. If an unbacked size decides that, it is presumed not to.
bool has_format(ShapeEnv& env, const Geometry& tensor, bool channels_last);

// The geometry of the result of a view op, whose rule gave the one instruction `view`. Nothing if the op
// copies. Throws InvalidProgram if the op needs a view that the strides do not allow.
std::optional<Geometry> view_geometry(ShapeEnv& env, const Graph& graph, const Op& op,
                                      const Instruction& view, const Geometry& operand);

}  // namespace diverge::compile
