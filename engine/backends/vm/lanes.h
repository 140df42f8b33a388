// Scalar operations on a tile of values, with the meaning that graph.h gives them.
#pragma once

#include <bit>
#include <span>

#include "engine/compile/graph.h"

namespace diverge::backends::vm {

// One value of any dtype: a bool or an integer as itself, and a float as its bits.
using Lane = int64_t;
using Lanes = std::span<Lane>;

template <class Float>
Float from_lane(Lane lane) {
  if constexpr (sizeof(Float) == sizeof(Lane)) {
    return std::bit_cast<Float>(lane);
  } else {
    return std::bit_cast<Float>(static_cast<int32_t>(lane));
  }
}

inline Lane to_lane(double value) { return std::bit_cast<int64_t>(value); }
inline Lane to_lane(float value) { return std::bit_cast<int32_t>(value); }
inline Lane to_lane(bool value) { return value ? 1 : 0; }

// The low bits of `value`, as a value of the integer type `dtype`.
Lane wrap(Lane value, DType dtype);

// In each, the operands have as many lanes as the result. `dtype` is the operands', and `op` is not Select.
void map(compile::ScalarOp op, DType dtype, const Lane* a, const Lane* b, Lanes result);
void convert(DType from, DType to, const Lane* a, Lanes result);

}  // namespace diverge::backends::vm
