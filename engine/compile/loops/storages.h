// Who uses each storage of a plan, kept up to date while a pass merges storages, so that the pass stays
// linear.
#pragma once

#include "engine/compile/loops/plan.h"

namespace diverge::compile::loops {

class Storages {
 public:
  explicit Storages(Plan& plan) : plan_(plan), last_uses_(last_uses(plan)), members_(plan.buffers.size()) {
    for (BufferId buffer = 0; buffer < plan.buffers.size(); ++buffer)
      members_[plan.storage(buffer)].push_back(buffer);
    for (const BufferId output : plan.outputs) last_uses_[plan.storage(output)] = kAfterTheEnd;
  }

  // The last step that reads or writes it. An output's is beyond all steps.
  int last_use(StorageId storage) const { return last_uses_[storage]; }

  void merge(StorageId from, StorageId to) {
    if (from == to) return;
    for (const BufferId buffer : members_[from]) plan_.buffers[buffer].storage = to;
    members_[to].insert(members_[to].end(), members_[from].begin(), members_[from].end());
    members_[from].clear();
    last_uses_[to] = std::max(last_uses_[to], last_uses_[from]);
  }

 private:
  static constexpr int kAfterTheEnd = INT32_MAX;

  Plan& plan_;
  std::vector<int> last_uses_;
  std::vector<std::vector<BufferId>> members_;
};

}  // namespace diverge::compile::loops
