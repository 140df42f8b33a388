// A real GPU, through the driver API. Everything runs on the default stream, and every launch is waited for,
// so that a fault is charged to the kernel that made it.
#include <cuda.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "engine/backends/cuda/device.h"
#include "engine/backends/cuda/toolkit/cublas.h"
#include "engine/backends/cuda/toolkit/libraries.h"

namespace diverge::backends::cuda {
namespace {

using compile::Region;

CUdeviceptr address(const Region& region) { return reinterpret_cast<CUdeviceptr>(region.data); }

// After one of these the context is lost, and so is CUDA for the rest of the process.
bool is_fault(CUresult result) {
  return result == CUDA_ERROR_ILLEGAL_ADDRESS || result == CUDA_ERROR_LAUNCH_TIMEOUT ||
         result == CUDA_ERROR_ASSERT ||
         (result >= CUDA_ERROR_HARDWARE_STACK_ERROR && result <= CUDA_ERROR_LAUNCH_FAILED);
}

void check(const SharedLibrary& driver, CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const char* reason = nullptr;
  if (DIVERGE_FIND(driver, cuGetErrorString)(result, &reason) != CUDA_SUCCESS) reason = "unknown error";
  if (is_fault(result)) {
    std::fprintf(stderr, "cuda: device fault: %s\n", reason);
    std::abort();
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) throw Unsupported("the GPU is out of memory");
  if (result == CUDA_ERROR_INVALID_VALUE || result == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) {
    throw InternalError("cuda: {}", reason);
  }
  throw EnvironmentError("CUDA is not usable: {}", reason);
}

// CUDA does not work in the child of a process that has initialized it, and crashes are tried in children. So
// a child makes this first test, and the process itself waits until it has a kernel to run.
void check_for_device(const SharedLibrary& driver) {
  int count = 0;
  if (DIVERGE_FIND(driver, cuDeviceGetCount)(&count) == CUDA_SUCCESS && count > 0) return;
  const auto initialize = DIVERGE_FIND(driver, cuInit);
  const pid_t child = fork();
  if (child == 0) _exit(initialize(0) == CUDA_SUCCESS ? 0 : 1);
  int status = 1;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (status != 0) check(driver, initialize(0));
}

class GpuCode final : public DeviceCode {
 public:
  GpuCode(const SharedLibrary& driver, const std::string& cubin) : driver_(driver) {
    CUmodule loaded = nullptr;
    check(driver, DIVERGE_FIND(driver, cuModuleLoadData)(&loaded, cubin.data()));
    module_.reset(loaded, DIVERGE_FIND(driver, cuModuleUnload));
  }

  void launch(const std::string& name, int blocks, int threads, std::span<const int64_t> words) override {
    CUfunction function = nullptr;
    check(driver_, DIVERGE_FIND(driver_, cuModuleGetFunction)(&function, module_.get(), name.c_str()));
    void* parameter = const_cast<int64_t*>(words.data());
    check(driver_,
          DIVERGE_FIND(driver_, cuLaunchKernel)(function, blocks, 1, 1, threads, 1, 1, /*shared bytes*/ 0,
                                                /*stream*/ nullptr, &parameter, nullptr));
    check(driver_, DIVERGE_FIND(driver_, cuCtxSynchronize)());
  }

 private:
  const SharedLibrary& driver_;
  std::shared_ptr<CUmod_st> module_;
};

class Gpu final : public Device {
 public:
  Gpu() {
    check_for_device(driver_);
    load_nvrtc();
    load_cublas();
  }

  Region allocate(int64_t size) override {
    connect();
    const size_t bytes = std::max<int64_t>(size, 1);  // the driver refuses to allocate none
    CUdeviceptr memory = 0;
    check(driver_, DIVERGE_FIND(driver_, cuMemAlloc)(&memory, bytes));
    const auto release = [free = DIVERGE_FIND(driver_, cuMemFree), memory](void* /*data*/) { free(memory); };
    auto* data = reinterpret_cast<std::byte*>(memory);
    Region region{std::shared_ptr<void>(data, release), data, size};
    check(driver_, DIVERGE_FIND(driver_, cuMemsetD8)(memory, 0, bytes));
    return region;
  }

  void copy_in(const Region& to, const std::byte* from) override {
    if (to.size > 0) check(driver_, DIVERGE_FIND(driver_, cuMemcpyHtoD)(address(to), from, to.size));
  }

  void copy_out(std::byte* to, const Region& from) override {
    if (from.size > 0) check(driver_, DIVERGE_FIND(driver_, cuMemcpyDtoH)(to, address(from), from.size));
  }

  std::unique_ptr<DeviceCode> load(const std::string& source) override {
    connect();
    return std::make_unique<GpuCode>(driver_, compile_to_cubin(source, architecture_));
  }

  void multiply(const Gemm& gemm) override {
    if (!cublas_) cublas_.emplace();
    cublas_->multiply(gemm);
    check(driver_, DIVERGE_FIND(driver_, cuCtxSynchronize)());
  }

 private:
  // The primary context is the one that cuBLAS uses too. It is kept until the process ends.
  void connect() {
    if (architecture_ != 0) return;
    CUdevice device = 0;
    CUcontext context = nullptr;
    check(driver_, DIVERGE_FIND(driver_, cuInit)(0));
    check(driver_, DIVERGE_FIND(driver_, cuDeviceGet)(&device, 0));
    check(driver_, DIVERGE_FIND(driver_, cuDevicePrimaryCtxRetain)(&context, device));
    check(driver_, DIVERGE_FIND(driver_, cuCtxSetCurrent)(context));
    const auto attribute = [&](CUdevice_attribute which) {
      int value = 0;
      check(driver_, DIVERGE_FIND(driver_, cuDeviceGetAttribute)(&value, which, device));
      return value;
    };
    architecture_ = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                    attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  }

  SharedLibrary driver_ = load_driver();
  int architecture_ = 0;  // zero until connected
  std::optional<Cublas> cublas_;
};

}  // namespace

std::unique_ptr<Device> open_gpu() { return std::make_unique<Gpu>(); }

}  // namespace diverge::backends::cuda
