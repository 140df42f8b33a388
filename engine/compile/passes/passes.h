// The passes over the joint graph, a file each. pipeline.cpp has their order.
#pragma once

#include "engine/compile/joint.h"

namespace diverge::compile {

// Puts the primitives of each captured op in its place.
void decompose(Joint& joint);

// Removes every Write: a read after it sees a new value, which is computed from the storage's new contents.
void functionalize(Joint& joint);

// Computes with the real and imaginary parts of complex values separately.
void split_complex(Joint& joint);

// Local rewrites that change no bit of any result.
void simplify(Joint& joint);

// Computes equal values once.
void eliminate_common_subexpressions(Joint& joint);

// Removes what neither an output nor an effect needs.
void eliminate_dead_code(Joint& joint);

}  // namespace diverge::compile
