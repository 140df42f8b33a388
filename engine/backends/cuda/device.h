// All that the cuda backend asks of a GPU. The tests put a shim that runs on the host behind it.
#pragma once

#include "engine/backends/cuda/gemm.h"

namespace diverge::backends::cuda {

class DeviceCode {
 public:
  virtual ~DeviceCode() = default;

  // The kernel has one parameter, a struct of `words`. Returns once the kernel has finished.
  virtual void launch(const std::string& name, int blocks, int threads, std::span<const int64_t> words) = 0;
};

// Must outlive the regions and the code that it gives.
class Device {
 public:
  virtual ~Device() = default;

  // Filled with zero bytes.
  virtual compile::Region allocate(int64_t size) = 0;
  // Each copies the whole region.
  virtual void copy_in(const compile::Region& to, const std::byte* from) = 0;
  virtual void copy_out(std::byte* to, const compile::Region& from) = 0;

  // Throws InternalError if the source does not compile.
  virtual std::unique_ptr<DeviceCode> load(const std::string& source) = 0;
  // Half types accumulate in float32, and float32 is not lowered to TF32.
  virtual void multiply(const Gemm& gemm) = 0;
};

// The first GPU. Throws EnvironmentError, saying what is missing: the toolkit when this was built, the
// driver, a library or a device. A fault on the device ends the process with SIGABRT, because CUDA cannot
// recover from one.
std::unique_ptr<Device> open_gpu();

// Machine code for sm_`architecture`, by NVRTC, which needs no GPU. Throws EnvironmentError if there is no
// NVRTC, and InternalError if the source does not compile.
std::string compile_to_cubin(const std::string& source, int architecture);

}  // namespace diverge::backends::cuda
