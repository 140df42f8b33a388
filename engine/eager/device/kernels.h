// The host's half of each device kernel: it lays the operands out as arrays, and the result as a tensor.
#pragma once

#include <map>

#include "engine/eager/device/processor.h"
#include "engine/eager/kernel.h"

namespace diverge::eager {

// Gets no empty, zero or complex tensor. Gives nothing to leave the call to the host.
using DeviceKernel = std::function<std::optional<Results>(const Call&, Processor&)>;

// By the op's name.
const std::map<std::string_view, DeviceKernel>& device_kernels();

}  // namespace diverge::eager
