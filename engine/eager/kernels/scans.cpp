// Ops that run along one dimension: scans, and sorts. Every sort is stable.
#include <algorithm>
#include <numeric>

#include "engine/eager/kernels/lanes.h"

namespace diverge::eager {
namespace {

Lanes lanes_along(const Call& call, int position) { return {call.tensor(0), {call.dim(position)}}; }

template <class T>
Tensor scan(const Call& call, T (*combine)(T, T)) {
  return lanes_along(call, 1).transform<T>(call.compute_type(), [=](std::span<T> lane) {
    std::partial_sum(lane.begin(), lane.end(), lane.begin(), combine);
  });
}

Tensor cumsum(const Call& call) {
  return with_real_type(call.compute_type(), [&]<class T>(T) { return scan<T>(call, plus); });
}

Tensor cumprod(const Call& call) {
  return with_real_type(call.compute_type(), [&]<class T>(T) { return scan<T>(call, times); });
}

Tensor diff(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Tensor earlier = slice(input, call.dim(1), 0, -1);
  return with_real_type(input.dtype, [&]<class T>(T) {
    const std::vector<T> before = load<T>(earlier);
    std::vector<T> values = load<T>(slice(input, call.dim(1), 1, INT64_MAX));
    for (size_t i = 0; i < values.size(); ++i) values[i] = minus(values[i], before[i]);
    return make_tensor(input.dtype, earlier.sizes, values);
  });
}

// Values and their positions. `choose` gets a lane and its positions in order, and rearranges the positions;
// the first `length` are kept.
template <class Choose>
Tensors chosen_elements(const Call& call, const Lanes& lanes, int64_t length, Choose choose) {
  const DType dtype = call.compute_type();
  return with_real_type(dtype, [&]<class T>(T) {
    std::vector<T> elements = lanes.load<T>(dtype);
    std::vector<T> values;
    Sizes positions;
    Sizes order(lanes.length());
    for (int64_t i = 0; i < lanes.count(); ++i) {
      const std::span<T> lane = lanes.lane(elements, i);
      std::iota(order.begin(), order.end(), 0);
      choose(lane, order);
      for (int64_t position : std::span(order).first(length)) {
        values.push_back(lane[position]);
        positions.push_back(position);
      }
    }
    return Tensors{lanes.assemble(dtype, values, length), lanes.assemble(DType::Int64, positions, length)};
  });
}

// Unlike the reductions, these prefer the last of equal elements.
template <bool kMax>
Tensors running_extreme(const Call& call) {
  const Lanes lanes = lanes_along(call, 1);
  return chosen_elements(call, lanes, lanes.length(), [](auto lane, Sizes& order) {
    for (size_t i = 1; i < lane.size(); ++i) {
      const auto best = lane[order[i - 1]];
      const bool takes_over = is_nan(lane[i]) || (kMax ? lane[i] >= best : lane[i] <= best);
      if (!takes_over) order[i] = order[i - 1];
    }
  });
}

Tensors sorted_prefix(const Call& call, const Lanes& lanes, int64_t length, bool descending) {
  return chosen_elements(call, lanes, length, [=](auto lane, Sizes& order) {
    std::stable_sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
      return descending ? sorts_before(lane[b], lane[a]) : sorts_before(lane[a], lane[b]);
    });
  });
}

Tensors sort(const Call& call) {
  const Lanes lanes = lanes_along(call, 1);
  return sorted_prefix(call, lanes, lanes.length(), call[2].boolean());
}

Tensors topk(const Call& call) {
  const Lanes lanes = lanes_along(call, 2);
  const int64_t k = call[1].integer();
  call.require(k >= 0 && k <= lanes.length(), "k is out of range");
  return sorted_prefix(call, lanes, call.tensor(0).rank() == 0 ? 1 : k, call[3].boolean());
}

// Spelled out, because the standard searches are undefined for boundaries that are not sorted.
template <class T>
int64_t bucket_of(T value, const std::vector<T>& boundaries, bool right) {
  int64_t low = 0;
  auto high = static_cast<int64_t>(boundaries.size());
  while (low < high) {
    const int64_t middle = low + (high - low) / 2;
    if (right ? boundaries[middle] > value : boundaries[middle] >= value) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

Tensor bucketize(const Call& call) {
  call.require(call.tensor(1).rank() == 1, "the boundaries must be a vector");
  const bool right = call[2].boolean();
  return with_real_type(call.compute_type(), [&]<class T>(T) {
    const std::vector<T> boundaries = load_as<T>(call.tensor(1), call.compute_type());
    Sizes buckets;
    for (T value : load_as<T>(call.tensor(0), call.compute_type()))
      buckets.push_back(bucket_of(value, boundaries, right));
    return make_tensor(DType::Int64, call.tensor(0).sizes, buckets);
  });
}

Tensor unique(const Call& call) {
  return with_real_type(call.compute_type(), [&]<class T>(T) {
    std::vector<T> values = load<T>(call.tensor(0));
    std::stable_sort(values.begin(), values.end(), sorts_before<T>);
    values.erase(std::unique(values.begin(), values.end()), values.end());
    return make_tensor(call.result_type(), {static_cast<int64_t>(values.size())}, values);
  });
}

}  // namespace

void add_scan_kernels(KernelTable& table) {
  table.add("cumsum", cumsum);
  table.add("cumprod", cumprod);
  table.add("logcumsumexp", [](const Call& call) { return scan(call, log_add_exp); });
  table.add("cummax", running_extreme<true>);
  table.add("cummin", running_extreme<false>);
  table.add("diff", diff);
  table.add("sort", preserving_layout(sort));
  table.add("argsort", preserving_layout([](const Call& call) { return sort(call).back(); }));
  table.add("topk", topk);
  table.add("bucketize", bucketize);
  table.add("unique", unique);
}

}  // namespace diverge::eager
