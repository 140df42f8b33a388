#include <algorithm>

#include "engine/compile/loops/passes.h"
#include "engine/compile/loops/storages.h"

namespace diverge::compile::loops {

void reuse_buffers(Plan& plan) {
  struct Pool {
    Expr bytes;
    std::vector<StorageId> free;
  };
  std::vector<Pool> pools;
  std::vector<int> pool_of(plan.buffers.size(), kNone);  // by storage, from its first write on
  const auto pool_for = [&](BufferId buffer) {
    const Expr bytes = size_in_bytes(plan.buffers[buffer]);
    auto found =
        std::find_if(pools.begin(), pools.end(), [&](const Pool& pool) { return pool.bytes == bytes; });
    if (found == pools.end()) found = pools.insert(found, {bytes});
    return static_cast<int>(found - pools.begin());
  };

  Storages storages(plan);
  for (int step = 0; step < plan.steps.size(); ++step) {
    std::vector<BufferId> used = writes(plan.steps[step]);
    for (const BufferId buffer : used) {
      const StorageId storage = plan.storage(buffer);
      if (pool_of[storage] != kNone) continue;
      pool_of[storage] = pool_for(buffer);
      std::vector<StorageId>& free = pools[pool_of[storage]].free;
      if (free.empty() || !std::holds_alternative<Kernel>(plan.steps[step])) continue;
      // The most recently used is the most likely to be in cache.
      storages.merge(storage, free.back());
      free.pop_back();
    }
    for (const BufferId buffer : reads(plan.steps[step])) used.push_back(buffer);
    for (auto buffer = used.begin(); buffer != used.end(); ++buffer) {
      const StorageId storage = plan.storage(*buffer);
      const bool ends = pool_of[storage] != kNone && storages.last_use(storage) == step;
      if (ends && !plan.holds(storage, {used.begin(), buffer}))
        pools[pool_of[storage]].free.push_back(storage);
    }
  }
}

}  // namespace diverge::compile::loops
