#include "engine/backends/cuda/toolkit/cublas.h"

#include <cublas_v2.h>

#include <array>

#include "engine/backends/cuda/toolkit/libraries.h"

namespace diverge::backends::cuda {
namespace {

// C++ sees two overloads of this function. The cast has the compiler confirm that this is the exported one.
using GemmFunction = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                    const void*, const void*, cudaDataType, int, long long, const void*,
                                    cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                    long long, int, cublasComputeType_t, cublasGemmAlgo_t);
static_assert(std::is_pointer_v<decltype(static_cast<GemmFunction*>(&cublasGemmStridedBatchedEx))>);

void check(const SharedLibrary& library, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const char* reason = DIVERGE_FIND(library, cublasGetStatusString)(status);
  if (status == CUBLAS_STATUS_INVALID_VALUE) throw InternalError("cuda: cuBLAS: {}", reason);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) {
    throw Unsupported("cuBLAS: {}", reason);
  }
  throw EnvironmentError("cuBLAS failed: {}", reason);
}

cudaDataType data_type(DType dtype) {
  switch (dtype) {
    case DType::Float16: return CUDA_R_16F;
    case DType::BFloat16: return CUDA_R_16BF;
    case DType::Float32: return CUDA_R_32F;
    case DType::Float64: return CUDA_R_64F;
    default: throw InternalError("cuda: cuBLAS does not take {}", name(dtype));
  }
}

cublasOperation_t operation(const Gemm::Matrix& matrix) {
  return matrix.transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

}  // namespace

Cublas::Cublas() : library_(load_cublas()) {
  cublasHandle_t handle = nullptr;
  check(library_, DIVERGE_FIND(library_, cublasCreate)(&handle));
  handle_.reset(handle, DIVERGE_FIND(library_, cublasDestroy));
  // The default mode has no TF32, but would let a split sum be finished in the half type.
  check(library_,
        DIVERGE_FIND(library_, cublasSetMathMode)(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

void Cublas::multiply(const Gemm& gemm) const {
  // The factors have the compute type.
  constexpr std::array<float, 2> kSingles = {1, 0};
  constexpr std::array<double, 2> kDoubles = {1, 0};
  const bool is_double = gemm.dtype == DType::Float64;
  const void* one = is_double ? static_cast<const void*>(&kDoubles[0]) : &kSingles[0];
  const void* zero = is_double ? static_cast<const void*>(&kDoubles[1]) : &kSingles[1];
  const cudaDataType type = data_type(gemm.dtype);
  const auto& [a, b, c] = std::tie(gemm.a, gemm.b, gemm.c);
  check(library_, library_.find<GemmFunction>("cublasGemmStridedBatchedEx")(
                      handle_.get(), operation(a), operation(b), gemm.m, gemm.n, gemm.k, one, a.data, type,
                      a.leading, a.batch_stride, b.data, type, b.leading, b.batch_stride, zero, c.data, type,
                      c.leading, c.batch_stride, gemm.batch,
                      is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
}

}  // namespace diverge::backends::cuda
