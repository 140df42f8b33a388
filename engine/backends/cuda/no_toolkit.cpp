// Takes the place of toolkit/ in a build without the CUDA toolkit.
#include "engine/backends/cuda/device.h"
#include "engine/core/error.h"

namespace diverge::backends::cuda {

constexpr const char* kMissing =
    "this diverge was built without the CUDA toolkit; install it, and build again";

std::unique_ptr<Device> open_gpu() { throw EnvironmentError(kMissing); }

std::string compile_to_cubin(const std::string& /*source*/, int /*architecture*/) {
  throw EnvironmentError(kMissing);
}

}  // namespace diverge::backends::cuda
