// The judge's Reference on PyTorch. python/diverge/reference makes the runs, and only when the judge asks.
#pragma once

#include <memory>

#include "engine/ir/program.h"
#include "oracles/judge/judge.h"

namespace diverge {

class Runtime;

// Both arguments must outlive the result.
std::unique_ptr<Reference> make_reference(Runtime& runtime, const Program& program);

}  // namespace diverge
