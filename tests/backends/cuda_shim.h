// A Device that runs the cuda backend's very kernel text on the host. Each thread of a block is a coroutine
// that yields at barriers and shuffles, and matrix products go to CBLAS with the arguments meant for cuBLAS.
#pragma once

#include <filesystem>

#include "engine/backends/cuda/device.h"
#include "engine/eager/device/processor.h"

namespace diverge::backends {

// The sources that a shim has loaded.
using ShimLog = std::vector<std::string>;

// `log` must outlive the device.
std::unique_ptr<cuda::Device> make_shim(ShimLog& log);

// The eager device kernels on Thrust's host system. Null in a build without the CUDA toolkit.
std::unique_ptr<eager::Processor> make_shim_processor();

// A directory of this process's own, which is removed when the process ends.
std::filesystem::path scratch_directory();

}  // namespace diverge::backends
