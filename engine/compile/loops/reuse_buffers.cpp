#include <algorithm>

#include "engine/compile/loops/passes.h"

namespace diverge::compile::loops {

void reuse_buffers(Plan& plan) {
  std::vector<int> last = last_uses(plan);
  for (const BufferId output : plan.outputs) last[plan.storage(output)] = static_cast<int>(plan.steps.size());

  std::vector<BufferId> owners;  // for each storage that has been written, the first buffer on it
  for (int step = 0; step < plan.steps.size(); ++step) {
    for (const BufferId buffer : writes(plan.steps[step])) {
      const StorageId storage = plan.storage(buffer);
      if (plan.holds(storage, owners)) continue;
      const auto is_free = [&](BufferId owner) {
        return last[plan.storage(owner)] < step &&
               size_in_bytes(plan.buffers[owner]) == size_in_bytes(plan.buffers[buffer]);
      };
      // The most recently written is the most likely to be in cache.
      const auto free = std::find_if(owners.rbegin(), owners.rend(), is_free);
      if (free == owners.rend() || !std::holds_alternative<Kernel>(plan.steps[step])) {
        owners.push_back(buffer);
      } else {
        last[plan.storage(*free)] = last[storage];
        plan.merge_storage(storage, plan.storage(*free));
      }
    }
  }
}

}  // namespace diverge::compile::loops
