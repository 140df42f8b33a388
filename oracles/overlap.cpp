#include "oracles/overlap.h"

#include <algorithm>

namespace diverge {

bool overlap(const Tensor& a, const Tensor& b) {
  if (a.storage != b.storage) return false;
  const int64_t size_a = element_size(a.dtype);
  const int64_t size_b = element_size(b.dtype);
  std::vector<int64_t> starts = element_offsets(a);
  for (int64_t& start : starts) start *= size_a;
  std::sort(starts.begin(), starts.end());
  const std::vector<int64_t> others = element_offsets(b);
  return std::any_of(others.begin(), others.end(), [&](int64_t offset) {
    const auto next = std::upper_bound(starts.begin(), starts.end(), offset * size_b - size_a);
    return next != starts.end() && *next < (offset + 1) * size_b;
  });
}

}  // namespace diverge
