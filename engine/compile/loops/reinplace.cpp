#include <algorithm>

#include "engine/compile/loops/passes.h"
#include "engine/compile/loops/storages.h"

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
  Storages storages(plan);
  std::vector<bool> is_written(plan.buffers.size());  // by storage
  const auto is_needless_copy = [&](int step, BufferId source, BufferId target) {
    // An update that happens to cover its whole target looks like a copy, but is not the target's first
    // write.
    if (is_written[plan.storage(target)] || plan.holds(plan.storage(source), plan.inputs)) return false;
    const int last = storages.last_use(plan.storage(source));
    return last == step ||
           (last == step + 1 && reads_only_what_it_writes(plan, plan.steps[last], source, target));
  };

  std::vector<Step> kept;
  for (int step = 0; step < plan.steps.size(); ++step) {
    const BufferId source = copied_buffer(plan, plan.steps[step]);
    const std::vector<BufferId> targets = writes(plan.steps[step]);
    if (source != kNone && is_needless_copy(step, source, targets.front())) {
      storages.merge(plan.storage(targets.front()), plan.storage(source));
    } else {
      kept.push_back(std::move(plan.steps[step]));
    }
    for (const BufferId target : targets) is_written[plan.storage(target)] = true;
  }
  plan.steps = std::move(kept);
}

}  // namespace diverge::compile::loops
