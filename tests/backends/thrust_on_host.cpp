#include "tests/backends/cuda_shim.h"

#ifdef DIVERGE_HAS_THRUST
#define THRUST_DEVICE_SYSTEM THRUST_DEVICE_SYSTEM_CPP
#include <thrust/host_vector.h>

#include "engine/thrust/thrust_processor.h"
#endif

namespace diverge::backends {

std::unique_ptr<eager::Processor> make_shim_processor() {
#ifdef DIVERGE_HAS_THRUST
  return std::make_unique<eager::ThrustProcessor<thrust::host_vector>>();
#else
  return nullptr;
#endif
}

}  // namespace diverge::backends
