// What a plan does, as features for the fuzzer.
#include <algorithm>

#include "engine/compile/loops/plan.h"
#include "engine/core/rng.h"

namespace diverge::compile::loops {
namespace {

// Sizes, indices and operations by their sort, so that the features are few and each means something.
uint64_t sort_of(const Expr& expr) {
  if (expr.is_constant()) return std::clamp<int64_t>(expr.constant(), 0, 2);
  if (expr.contains(symbolic::SymbolKind::Unbacked)) return 3;
  if (expr.as_symbol()) return 4;
  return 5 + static_cast<uint64_t>(expr.terms().back().factors.back()->kind);
}

uint64_t sort_of(const Operation& operation) {
  return mix(static_cast<uint64_t>(operation.kind), static_cast<uint64_t>(operation.op));
}

}  // namespace

void add_features(const Plan& plan, std::vector<uint64_t>& features) {
  constexpr uint64_t kKernel = hash_text("kernel");
  constexpr uint64_t kLoop = hash_text("loop");
  constexpr uint64_t kFused = hash_text("fused");
  constexpr uint64_t kIndex = hash_text("index");
  constexpr uint64_t kShared = hash_text("shared");
  for (const Step& step : plan.steps) {
    const auto* kernel = std::get_if<Kernel>(&step);
    if (kernel == nullptr) continue;
    const uint64_t role = mix(static_cast<uint64_t>(kernel->role), static_cast<uint64_t>(kernel->combiner));
    const auto add = [&](uint64_t family, uint64_t detail) {
      features.push_back(mix(mix(family, role), detail));
    };
    add(kKernel, static_cast<uint64_t>(kernel->value_type()));
    add(kFused, sort_of(kernel->body[kernel->value]));
    for (const Expr& extent : kernel->extents) add(kLoop, sort_of(extent));
    for (const Operation& operation : kernel->body) {
      if (operation.kind != Operation::Kind::Load) continue;
      for (const Expr& entry : operation.access.index) add(kIndex, sort_of(entry));
    }
    const StorageId storage = plan.storage(kernel->target.buffer);
    if (storage != kernel->target.buffer) add(kShared, plan.holds(storage, reads(step)) ? 1 : 0);
  }
}

}  // namespace diverge::compile::loops
