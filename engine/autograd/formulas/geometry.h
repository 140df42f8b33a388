// Gradients of ops that address storage directly, such as as_strided.
#pragma once

#include "engine/ir/term.h"

namespace diverge::autograd {

// Where a tensor's elements lie in its storage.
struct Geometry {
  Args sizes;
  Args strides;
  Arg offset;
};

Geometry geometry_of(const Term& tensor);

// Adds `values` into zeroed storage at the places of `from`, and reads it back at the places of `to`.
Term move_between(const Term& values, const Geometry& from, const Geometry& to);

}  // namespace diverge::autograd
