#include "engine/backends/cuda/gemm.h"

namespace diverge::backends::cuda {
namespace {

// The transpose of the tensor's matrices, in column-major terms. Strides of dimensions of size 1 mean
// nothing, but BLAS checks them all the same.
std::optional<Gemm::Matrix> transpose_of(const compile::PlacedTensor& tensor) {
  const size_t rank = tensor.sizes.size();
  const int64_t batch_stride = rank == 3 ? tensor.strides[0] : 0;
  for (const bool transposed : {false, true}) {
    const size_t dense = transposed ? rank - 2 : rank - 1;
    const size_t other = transposed ? rank - 1 : rank - 2;
    const int64_t leading = tensor.sizes[other] == 1 ? tensor.sizes[dense] : tensor.strides[other];
    if ((tensor.sizes[dense] == 1 || tensor.strides[dense] == 1) && leading >= tensor.sizes[dense]) {
      return Gemm::Matrix{tensor.region.data, transposed, static_cast<int>(leading), batch_stride};
    }
  }
  return std::nullopt;
}

}  // namespace

// A row-major result is a column-major transpose, and (left * right)^T = right^T * left^T.
std::optional<Gemm> as_gemm(const compile::PlacedTensor& left, const compile::PlacedTensor& right) {
  static_assert(kMaxElements <= INT32_MAX, "cuBLAS takes sizes as int");
  const std::optional<Gemm::Matrix> a = transpose_of(right);
  const std::optional<Gemm::Matrix> b = transpose_of(left);
  if (!a || !b) return std::nullopt;
  const auto rows = static_cast<int>(left.sizes[left.sizes.size() - 2]);
  const auto columns = static_cast<int>(right.sizes.back());
  return Gemm{.dtype = left.dtype,
              .m = columns,
              .n = rows,
              .k = static_cast<int>(left.sizes.back()),
              .batch = left.sizes.size() == 3 ? static_cast<int>(left.sizes[0]) : 1,
              .a = *a,
              .b = *b,
              .c = {.leading = columns, .batch_stride = int64_t{rows} * columns}};
}

}  // namespace diverge::backends::cuda
