// The judge's Reference on PyTorch. python/diverge/reference makes the runs, and only when the judge asks.
#pragma once

#include <memory>

#include "engine/ir/program.h"
#include "oracles/judge/judge.h"

namespace diverge {

// A two-way choice goes the same way in all of them once in 2^24 times.
inline constexpr int kSamples = 24;

class Runtime;

// Both arguments must outlive the result.
std::unique_ptr<Reference> make_reference(Runtime& runtime, const Program& program, int samples = kSamples);

}  // namespace diverge
