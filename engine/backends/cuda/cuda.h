// The backend that prints kernels as CUDA, and keeps buffers on the device from a plan's inputs to its
// outputs. Matrix products go to the device's BLAS; any other library call is eager mode's.
//
// None of this has run on a GPU: docs/backends.md says how it is tested.
#pragma once

#include "engine/backends/cuda/device.h"
#include "engine/backends/source/printer.h"

namespace diverge::backends::cuda {

std::unique_ptr<compile::Backend> make_backend(std::unique_ptr<Device> device, Speller speller = spell);

}  // namespace diverge::backends::cuda
