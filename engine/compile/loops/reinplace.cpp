#include <algorithm>

#include "engine/compile/loops/passes.h"

namespace diverge::compile::loops {
namespace {

// Whether the step reads `source` only at the very element that it is about to write.
bool reads_only_what_it_writes(const Plan& plan, const Step& step, BufferId source, BufferId target) {
  const auto* kernel = std::get_if<Kernel>(&step);
  if (kernel == nullptr || kernel->role != Kernel::Role::Store || kernel->target.buffer != target)
    return false;
  return std::all_of(kernel->body.begin(), kernel->body.end(), [&](const Operation& operation) {
    const auto& [buffer, index] = operation.access;
    if (buffer == kNone || plan.storage(buffer) != plan.storage(source)) return true;
    return operation.kind == Operation::Kind::Load && buffer == source && index == kernel->target.index;
  });
}

}  // namespace

void reinplace(Plan& plan) {
  for (int i = 0; i < plan.steps.size(); ++i) {
    const BufferId source = copied_buffer(plan, plan.steps[i]);
    if (source == kNone) continue;
    const BufferId target = std::get<Kernel>(plan.steps[i]).target.buffer;
    const StorageId storage = plan.storage(source);
    if (plan.holds(storage, plan.inputs) || plan.holds(storage, plan.outputs)) continue;
    // An update that happens to cover its whole target looks like a copy, but is not the target's first
    // write.
    const auto writes_target = [&](const Step& earlier) {
      return plan.holds(plan.storage(target), writes(earlier));
    };
    if (std::any_of(plan.steps.begin(), plan.steps.begin() + i, writes_target)) continue;
    const int last = last_uses(plan)[storage];
    if (last == i || (last == i + 1 && reads_only_what_it_writes(plan, plan.steps[last], source, target))) {
      plan.merge_storage(plan.storage(target), storage);
      plan.steps.erase(plan.steps.begin() + i--);
    }
  }
}

}  // namespace diverge::compile::loops
