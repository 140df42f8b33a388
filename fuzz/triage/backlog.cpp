#include "fuzz/triage/backlog.h"

#include <algorithm>

namespace diverge {

std::vector<std::string> Backlog::take_up(int job, int jobs, int most) {
  const std::vector<std::string> all = corpus_.backlog(target_, most * jobs);
  std::vector<std::string> share;
  for (size_t i = job; i < all.size(); i += jobs) share.push_back(all[i]);
  ours_.insert(share.begin(), share.end());
  return share;
}

void Backlog::keep_only(std::set<std::string> programs) {
  if (programs == ours_) return;
  std::vector<std::string> added, removed;
  std::ranges::set_difference(programs, ours_, std::back_inserter(added));
  std::ranges::set_difference(ours_, programs, std::back_inserter(removed));
  corpus_.update_backlog(target_, added, removed);
  ours_ = std::move(programs);
}

}  // namespace diverge
