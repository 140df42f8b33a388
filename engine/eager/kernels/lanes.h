// A tensor seen as lanes: the runs of elements that a reduction, a scan or a sort works on, one at a time.
#pragma once

#include "engine/eager/arithmetic.h"
#include "engine/eager/kernel.h"

namespace diverge::eager {

class Lanes {
 public:
  // One lane for each index into the dimensions that `dims` leaves out. A 0-d tensor is one lane of one.
  Lanes(const Tensor& tensor, const Sizes& dims);

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }

  // The elements, converted to `dtype`, lane after lane.
  template <class T>
  std::vector<T> load(DType dtype) const {
    return load_as<T>(arranged_, dtype);
  }

  template <class T>
  std::span<T> lane(std::vector<T>& values, int64_t index) const {
    return {values.data() + index * length_, static_cast<size_t>(length_)};
  }

  // The sizes of a result with one element for each lane.
  Sizes reduced_sizes(bool keepdim) const;

  // The inverse of `load`, for lanes along one dimension that now have `new_length` elements.
  template <class T>
  Tensor assemble(DType dtype, const std::vector<T>& values, int64_t new_length) const {
    Tensor result = allocate(dtype, resized(new_length));
    store(permuted(result, order_), values);
    return result;
  }

  // Calls `change` with each lane, as a span of T, and gives a tensor of the changed lanes.
  template <class T, class Change>
  Tensor transform(DType dtype, Change change) const {
    std::vector<T> values = load<T>(dtype);
    for (int64_t i = 0; i < count_; ++i) change(lane(values, i));
    return assemble(dtype, values, length_);
  }

 private:
  Sizes resized(int64_t new_length) const;

  Sizes sizes_;
  Sizes order_;  // the other dimensions, then those of a lane
  int kept_ = 0;
  Tensor arranged_;
  int64_t count_ = 1;
  int64_t length_ = 1;
};

// The lanes of a reduction's first operand. For its `dim`, None and an empty list both mean every dimension.
Lanes reduced_lanes(const Call& call);
bool keeps_dims(const Call& call);

template <class T>
T sum_of(std::span<T> lane) {
  T total{};
  for (T value : lane) total = plus(total, value);
  return total;
}

// NaN for an empty lane.
double mean_of(std::span<double> lane);
double squared_deviations(std::span<double> lane, double mean);
double norm_of(std::span<double> lane, double order);
// Minus infinity for an empty lane.
double max_of(std::span<double> lane);

void softmax_in_place(std::span<double> lane);
void log_softmax_in_place(std::span<double> lane);

}  // namespace diverge::eager
