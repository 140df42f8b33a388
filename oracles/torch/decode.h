// Reads what python/diverge/observe.py and failures.py write. A malformed message throws InternalError.
#pragma once

#include <vector>

#include "oracles/torch/message.h"
#include "oracles/trace.h"

namespace diverge {

// From a head with "observations", with "failure", or with neither. Other keys are ignored.
StepTrace decode_step(const Message& message);

Failure decode_failure(const nlohmann::json& failure);

// From observe.values. Tensors keep their strides and `requires_grad`; each has a storage of its own.
std::vector<Value> decode_values(const Message& message);

}  // namespace diverge
