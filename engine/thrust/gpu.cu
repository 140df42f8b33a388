#include <thrust/device_vector.h>

#include "engine/thrust/gpu.h"
#include "engine/thrust/thrust_processor.h"

namespace diverge::eager {
namespace {

class GpuProcessor final : public ThrustProcessor<thrust::device_vector> {
 public:
  bool is_lost() override {
    const cudaError_t status = cudaDeviceSynchronize();
    return status == cudaErrorIllegalAddress || status == cudaErrorLaunchTimeout ||
           status == cudaErrorAssert ||
           (status >= cudaErrorHardwareStackError && status <= cudaErrorLaunchFailure);
  }
};

}  // namespace

std::unique_ptr<Processor> gpu_processor() { return std::make_unique<GpuProcessor>(); }

}  // namespace diverge::eager
