// A product of row-major strided matrices, as the arguments of a column-major BLAS call.
#pragma once

#include "engine/compile/backend.h"

namespace diverge::backends::cuda {

// c[m, n] = op(a)[m, k] * op(b)[k, n] for each of a batch, as cublasGemmStridedBatchedEx takes them.
// No size is zero.
struct Gemm {
  struct Matrix {
    std::byte* data = nullptr;
    bool transposed = false;
    int leading = 1;           // in elements, from one stored column to the next
    int64_t batch_stride = 0;  // in elements
  };

  DType dtype = DType::Float32;
  int m = 0;
  int n = 0;
  int k = 0;
  int batch = 1;
  Matrix a;
  Matrix b;
  Matrix c;
};

// For `mm` or `bmm` of operands that have elements, with a contiguous result whose address is left to fill
// in. Nothing if BLAS cannot address an operand: one that is broadcast, or is strided along both dimensions.
std::optional<Gemm> as_gemm(const compile::PlacedTensor& left, const compile::PlacedTensor& right);

}  // namespace diverge::backends::cuda
