// Calls whose gradients are checked against finite differences.
#pragma once

#include <string>
#include <vector>

#include "engine/core/tensor.h"

namespace diverge::autograd {

struct Sample {
  std::string statements;
  std::vector<Sizes> inputs;
  double low = -2;
  double high = 2;
};

std::vector<Sample> samples();

}  // namespace diverge::autograd
