#pragma once

#include "engine/core/tensor.h"

namespace diverge {

// Whether some byte belongs to both.
bool overlap(const Tensor& a, const Tensor& b);

}  // namespace diverge
