// The frame of every pointwise kernel: broadcast and convert the operands, apply a function to each element,
// and lay the result out as PyTorch's TensorIterator does.
#pragma once

#include "engine/eager/arithmetic.h"
#include "engine/eager/kernel.h"

namespace diverge::eager {

// The sizes that the call's tensors broadcast to.
Sizes pointwise_sizes(const Call& call);

// A result of those sizes.
Tensor pointwise_result(const Call& call, DType dtype);

// The elements of one operand, a tensor or a Python scalar, converted to `dtype` and broadcast to `sizes`.
template <class T>
std::vector<T> load_operand(const Call& call, int position, DType dtype, const Sizes& sizes);

// Applies `function` to the call's first one, two or three operands: as many as it has parameters.
template <class T, class Function>
Tensor map_as(const Call& call, OpTypes types, Function function) {
  Tensor result = pointwise_result(call, types.result);
  const auto operand = [&](int position) {
    return load_operand<T>(call, position, types.compute, result.sizes);
  };
  std::vector<T> x = operand(0);
  if constexpr (std::is_invocable_v<Function, T>) {
    for (T& element : x) element = function(element);
  } else if constexpr (std::is_invocable_v<Function, T, T>) {
    const std::vector<T> y = operand(1);
    for (size_t i = 0; i < x.size(); ++i) x[i] = function(x[i], y[i]);
  } else {
    const std::vector<T> y = operand(1);
    const std::vector<T> z = operand(2);
    for (size_t i = 0; i < x.size(); ++i) x[i] = function(x[i], y[i], z[i]);
  }
  store(result, x);
  return result;
}

// The same, in the types that the row's dtype rule gives.
template <class T, class Function>
Tensor map(const Call& call, Function function) {
  return map_as<T>(call, {call.compute_type(), call.result_type()}, function);
}

// An op's function for each wide type that its row admits.
template <template <class> class Function>
struct Functions {
  Function<double> real = nullptr;
  Function<int64_t> integer = nullptr;
  Function<Complex> complex = nullptr;
};

template <class T>
using UnaryFunction = T (*)(T);
template <class T>
using BinaryFunction = T (*)(T, T);

Kernel unary(Functions<UnaryFunction> functions);
Kernel binary(Functions<BinaryFunction> functions);

}  // namespace diverge::eager
