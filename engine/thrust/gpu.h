// The eager device kernels that nvcc has built. They are a library apart from the engine, so that a program
// that links the installed engine needs no CUDA runtime.
#pragma once

#include <memory>

#include "engine/eager/device/processor.h"

namespace diverge::eager {

// Null in a build without nvcc. The GPU is not touched until the first kernel runs.
std::unique_ptr<Processor> gpu_processor();

}  // namespace diverge::eager
