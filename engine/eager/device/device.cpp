#include "engine/eager/device/device.h"

#include <cstdio>
#include <utility>

#include "engine/eager/device/kernels.h"

namespace diverge::eager {
namespace {

// The host has short cuts for zero tensors, the rules for empty ones, and complex arithmetic.
bool is_ordinary(const Call& call) {
  bool ordinary = !is_complex(call.compute_type());
  for (int position = 0; position < call.op().params.size(); ++position) {
    if (!call.is_tensor(position)) continue;
    const Tensor& operand = call.tensor(position);
    ordinary = ordinary && !operand.is_zero() && operand.numel() > 0 && !is_complex(operand.dtype);
  }
  return ordinary;
}

}  // namespace

Placement placement(const Op& op) {
  if (!op.is_tensor_op() || op.aliasing == Aliasing::View) return Placement::NoKernel;
  return device_kernels().contains(op.name) ? Placement::Device : Placement::HostCall;
}

std::optional<Results> Device::run(const Call& call) {
  const Placement place = placement(call.op());
  std::optional<Results> results;
  try {
    if (place == Placement::Device && is_ordinary(call))
      results = device_kernels().at(call.op().name)(call, *processor_);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    if (!processor_->is_lost()) throw EnvironmentError("CUDA is not usable: {}", error.what());
    std::fprintf(stderr, "cuda: device fault: %s\n", error.what());
    std::abort();
  }
  if (!results && place != Placement::NoKernel) host_calls_.insert(call.op().name);
  return results;
}

std::vector<std::string> Device::take_host_calls() {
  const std::set<std::string_view> names = std::exchange(host_calls_, {});
  return {names.begin(), names.end()};
}

}  // namespace diverge::eager
