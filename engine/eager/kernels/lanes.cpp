#include "engine/eager/kernels/lanes.h"

#include <algorithm>
#include <numeric>

namespace diverge::eager {

Lanes::Lanes(const Tensor& tensor, const Sizes& dims) : sizes_(tensor.sizes) {
  const auto in_lane = [&](int dim) { return std::find(dims.begin(), dims.end(), dim) != dims.end(); };
  order_.reserve(tensor.rank());
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    if (!in_lane(dim)) order_.push_back(dim);
  }
  kept_ = static_cast<int>(order_.size());
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    if (in_lane(dim)) order_.push_back(dim);
  }
  arranged_ = permuted(tensor, order_);
  count_ = product(arranged_.sizes, 0, kept_);
  length_ = product(arranged_.sizes, kept_, tensor.rank());
}

Sizes Lanes::reduced_sizes(bool keepdim) const {
  return keepdim ? resized(1) : Sizes(arranged_.sizes.begin(), arranged_.sizes.begin() + kept_);
}

Sizes Lanes::resized(int64_t new_length) const {
  Sizes sizes = sizes_;
  for (size_t i = kept_; i < order_.size(); ++i) sizes[order_[i]] = new_length;
  return sizes;
}

Lanes reduced_lanes(const Call& call) {
  const int position = call.op().find_param("dim");
  Sizes dims = call.has(position) ? call.dims(position) : Sizes{};
  if (dims.empty()) {
    dims.resize(call.tensor(0).rank());
    std::iota(dims.begin(), dims.end(), 0);
  }
  return {call.tensor(0), dims};
}

bool keeps_dims(const Call& call) {
  const int position = call.op().find_param("keepdim");
  return position >= 0 && call[position].boolean();
}

double mean_of(std::span<double> lane) { return sum_of(lane) / static_cast<double>(lane.size()); }

double squared_deviations(std::span<double> lane, double mean) {
  double total = 0;
  for (double value : lane) total += (value - mean) * (value - mean);
  return total;
}

double norm_of(std::span<double> lane, double order) {
  double total = std::isinf(order) && order < 0 ? HUGE_VAL : 0;
  for (double value : lane) {
    const double magnitude = std::abs(value);
    if (std::isinf(order)) {
      total = order > 0 ? larger(total, magnitude) : smaller(total, magnitude);
    } else {
      total += order == 0 ? (value != 0 ? 1 : 0) : std::pow(magnitude, order);
    }
  }
  if (order == 2) return std::sqrt(total);
  return std::isinf(order) || order == 0 ? total : std::pow(total, 1 / order);
}

double max_of(std::span<double> lane) {
  double top = -HUGE_VAL;
  for (double value : lane) top = larger(top, value);
  return top;
}

void softmax_in_place(std::span<double> lane) {
  const double top = max_of(lane);
  for (double& value : lane) value = std::exp(value - top);
  const double total = sum_of(lane);
  for (double& value : lane) value /= total;
}

void log_softmax_in_place(std::span<double> lane) {
  const double top = max_of(lane);
  double total = 0;
  for (double value : lane) total += std::exp(value - top);
  for (double& value : lane) value = value - top - std::log(total);
}

}  // namespace diverge::eager
