// How kernels read and write elements. They compute in three wide types only: int64_t for bool and the
// integers, double for the floats, and Complex. Storing narrows once, so a single operation on float32 or a
// half type gives the same bits as if it had been carried out in float32.
#pragma once

#include <complex>

#include "engine/core/tensor.h"
#include "engine/ir/arg.h"

namespace diverge::eager {

using Complex = std::complex<double>;

// The elements in row-major order. A zero tensor reads as zeros.
template <class T>
std::vector<T> load(const Tensor& tensor);

// Writes one value for each element, in row-major order. Integers wrap, and floats truncate towards zero.
template <class T>
void store(const Tensor& tensor, const std::vector<T>& values);

// Copies between tensors of equal sizes, which may overlap. Bit for bit if their dtypes are equal too.
void copy_elements(const Tensor& destination, const Tensor& source);

// A contiguous copy, in `dtype`.
Tensor convert(const Tensor& tensor, DType dtype);

// A Python scalar as a 0-d tensor of `dtype`.
Tensor scalar_tensor(const Arg& scalar, DType dtype);

// Sets every element to a Python scalar.
void fill(const Tensor& tensor, const Arg& scalar);

// The nearest value of a floating-point type.
double round_to(DType dtype, double value);

// The elements as they are after a conversion to `dtype`.
template <class T>
std::vector<T> load_as(const Tensor& tensor, DType dtype) {
  return tensor.dtype == dtype ? load<T>(tensor) : load<T>(convert(tensor, dtype));
}

template <class T>
T scalar_as(const Arg& scalar, DType dtype) {
  return load<T>(scalar_tensor(scalar, dtype)).front();
}

// A new contiguous tensor that holds `values`.
template <class T>
Tensor make_tensor(DType dtype, const Sizes& sizes, const std::vector<T>& values) {
  Tensor result = allocate(dtype, sizes);
  store(result, values);
  return result;
}

// Calls `body` with a zero of the wide type for `dtype`, which must not be complex.
template <class Body>
auto with_real_type(DType dtype, Body body) {
  return is_float(dtype) ? body(0.0) : body(int64_t{0});
}

template <class Body>
auto with_wide_type(DType dtype, Body body) {
  return is_complex(dtype) ? body(Complex{}) : with_real_type(dtype, body);
}

}  // namespace diverge::eager
