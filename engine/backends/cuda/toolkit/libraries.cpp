#include "engine/backends/cuda/toolkit/libraries.h"

#include <cuda.h>
#include <nvrtc.h>

namespace diverge::backends::cuda {
namespace {

constexpr int kMajor = CUDA_VERSION / 1000;

// From wherever the loader looks, or else from the toolkit that this was built with.
SharedLibrary load_from_toolkit(const std::string& file) {
  try {
    return SharedLibrary(file, RTLD_NODELETE);
  } catch (const EnvironmentError& first) {
    try {
      return SharedLibrary(DIVERGE_CUDA_LIBRARIES "/" + file, RTLD_NODELETE);
    } catch (const EnvironmentError&) {
      throw EnvironmentError("{}; install the libraries of CUDA {}", first.what(), kMajor);
    }
  }
}

}  // namespace

SharedLibrary load_driver() {
  try {
    return SharedLibrary("libcuda.so.1", RTLD_NODELETE);
  } catch (const EnvironmentError& error) {
    throw EnvironmentError("there is no NVIDIA driver ({}); install one, or use --device cpu", error.what());
  }
}

SharedLibrary load_nvrtc() {
  SharedLibrary nvrtc = load_from_toolkit(fmt::format("libnvrtc.so.{}", kMajor));
  // NVRTC opens this by its bare name, which the loader may not find unless it is loaded already.
  int major = 0;
  int minor = 0;
  DIVERGE_FIND(nvrtc, nvrtcVersion)(&major, &minor);
  load_from_toolkit(fmt::format("libnvrtc-builtins.so.{}.{}", major, minor));
  return nvrtc;
}

SharedLibrary load_cublas() { return load_from_toolkit(fmt::format("libcublas.so.{}", kMajor)); }

}  // namespace diverge::backends::cuda
