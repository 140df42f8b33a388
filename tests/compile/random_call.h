// Calls of one op with arguments drawn loosely from its catalog row. Many are invalid, on purpose.
#pragma once

#include "engine/core/rng.h"
#include "engine/ir/program.h"

namespace diverge::compile {

struct RandomCall {
  Program program;  // the function only; it has no steps
  std::vector<Value> arguments;
};

RandomCall random_call(const Op& op, Rng& rng);

}  // namespace diverge::compile
