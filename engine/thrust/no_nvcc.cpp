// Takes the place of gpu.cu in a build without nvcc.
#include "engine/thrust/gpu.h"

namespace diverge::eager {

std::unique_ptr<Processor> gpu_processor() { return nullptr; }

}  // namespace diverge::eager
