// A cuBLAS handle, in the calling thread's current context.
#pragma once

#include "engine/backends/cuda/gemm.h"
#include "engine/backends/source/shared_library.h"

struct cublasContext;

namespace diverge::backends::cuda {

class Cublas {
 public:
  Cublas();

  // Only starts the product, on the default stream.
  void multiply(const Gemm& gemm) const;

 private:
  SharedLibrary library_;
  std::shared_ptr<cublasContext> handle_;
};

}  // namespace diverge::backends::cuda
