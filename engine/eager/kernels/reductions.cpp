// Ops that combine the elements along some dimensions into one.
#include <algorithm>

#include "engine/eager/kernels/lanes.h"

namespace diverge::eager {
namespace {

// The lanes of a call's first operand, as its `dim` and `keepdim` arguments choose them.
class Reduction {
 public:
  explicit Reduction(const Call& call)
      : call_(call), lanes_(reduced_lanes(call)), sizes_(lanes_.reduced_sizes(keeps_dims(call))) {}

  // For ops that have no value for an empty lane.
  const Reduction& nonempty() const {
    call_.require(lanes_.length() > 0, "a reduced dimension is empty");
    return *this;
  }

  // Applies `combine` to each lane, as a span of T.
  template <class T, class Combine>
  Tensor apply(DType result_type, Combine combine) const {
    std::vector<T> values = lanes_.load<T>(call_.compute_type());
    std::vector<decltype(combine(std::span<T>()))> results(lanes_.count());
    for (int64_t i = 0; i < lanes_.count(); ++i) results[i] = combine(lanes_.lane(values, i));
    return make_tensor(result_type, sizes_, results);
  }

  template <class Combine>
  Tensor on_floats(Combine combine) const {
    return apply<double>(call_.result_type(), combine);
  }

  template <class Combine>
  Tensor on_reals(DType result_type, Combine combine) const {
    return with_real_type(call_.compute_type(), [&]<class T>(T) { return apply<T>(result_type, combine); });
  }

 private:
  const Call& call_;
  Lanes lanes_;
  Sizes sizes_;
};

Tensor sum(const Call& call) {
  return with_wide_type(call.compute_type(),
                        [&]<class T>(T) { return Reduction(call).apply<T>(call.result_type(), sum_of<T>); });
}

Tensor nansum(const Call& call) {
  return Reduction(call).on_reals(call.result_type(), []<class T>(std::span<T> lane) {
    std::replace_if(lane.begin(), lane.end(), [](T value) { return is_nan(value); }, T{0});
    return sum_of(lane);
  });
}

Tensor prod(const Call& call) {
  return Reduction(call).on_reals(call.result_type(), []<class T>(std::span<T> lane) {
    T total = 1;
    for (T value : lane) total = times(total, value);
    return total;
  });
}

Tensor mean(const Call& call) {
  if (!is_complex(call.compute_type())) return Reduction(call).on_floats(mean_of);
  return Reduction(call).apply<Complex>(call.result_type(), [](std::span<Complex> lane) {
    return sum_of(lane) / static_cast<double>(lane.size());
  });
}

enum class End : uint8_t { Low, High };

// The first NaN, or else the first of the extreme elements.
template <class T>
int64_t extreme_position(std::span<T> lane, End end) {
  int64_t best = 0;
  for (int64_t i = 1; i < lane.size() && !is_nan(lane[best]); ++i) {
    if (is_nan(lane[i]) || (end == End::High ? lane[i] > lane[best] : lane[i] < lane[best])) best = i;
  }
  return best;
}

Tensor extreme_values(const Call& call, End end) {
  return Reduction(call).nonempty().on_reals(call.compute_type(),
                                             [=](auto lane) { return lane[extreme_position(lane, end)]; });
}

Tensor extreme_positions(const Call& call, End end) {
  return Reduction(call).nonempty().on_reals(DType::Int64,
                                             [=](auto lane) { return extreme_position(lane, end); });
}

void add_extremes(KernelTable& table, End end, const std::string& name) {
  table.add("a" + name, [=](const Call& call) { return extreme_values(call, end); });
  table.add("arg" + name, [=](const Call& call) { return extreme_positions(call, end); });
  table.add(name, [=](const Call& call) {
    return Tensors{extreme_values(call, end), extreme_positions(call, end)};
  });
}

Tensors aminmax(const Call& call) {
  return {extreme_values(call, End::Low), extreme_values(call, End::High)};
}

template <class T>
int64_t nonzeros_in(std::span<T> lane) {
  return std::count_if(lane.begin(), lane.end(), [](T value) { return value != 0; });
}

Tensor count_nonzero(const Call& call) {
  return Reduction(call).on_reals(DType::Int64, [](auto lane) { return nonzeros_in(lane); });
}

template <bool kAll>
Tensor any_or_all(const Call& call) {
  const DType dtype = call.compute_type() == DType::UInt8 ? DType::UInt8 : DType::Bool;
  return Reduction(call).on_reals(dtype, [](auto lane) -> int64_t {
    return kAll ? nonzeros_in(lane) == lane.size() : nonzeros_in(lane) > 0;
  });
}

template <bool kRoot>
Tensor variance(const Call& call) {
  const double correction = call[2].number();
  return Reduction(call).on_floats([=](std::span<double> lane) -> double {
    if (lane.empty()) return NAN;
    const double freedom = std::max(static_cast<double>(lane.size()) - correction, 0.0);
    const double result = squared_deviations(lane, mean_of(lane)) / freedom;
    return kRoot ? std::sqrt(result) : result;
  });
}

Tensors var_mean(const Call& call) { return {variance<false>(call), mean(call)}; }

Tensor logsumexp(const Call& call) {
  return Reduction(call).on_floats([](std::span<double> lane) {
    const double top = max_of(lane);
    const double shift = std::isinf(top) ? 0 : top;
    for (double& value : lane) value = std::exp(value - shift);
    return std::log(sum_of(lane)) + shift;
  });
}

Tensor vector_norm(const Call& call) {
  const double order = call[1].number();
  const Reduction reduction(call);
  if (order < 0 || std::isinf(order)) reduction.nonempty();
  return reduction.on_floats([=](std::span<double> lane) { return norm_of(lane, order); });
}

Tensor trace(const Call& call) {
  call.require(call.tensor(0).rank() == 2, "the input must be a matrix");
  return with_real_type(call.compute_type(), [&]<class T>(T) {
    std::vector<T> values = load<T>(diagonal(call.tensor(0), 0, 0, 1));
    return make_tensor(call.result_type(), {}, std::vector{sum_of(std::span(values))});
  });
}

}  // namespace

void add_reduction_kernels(KernelTable& table) {
  table.add("sum", sum);
  table.add("nansum", nansum);
  table.add("prod", prod);
  table.add("mean", mean);
  add_extremes(table, End::High, "max");
  add_extremes(table, End::Low, "min");
  table.add("aminmax", aminmax);
  table.add("count_nonzero", count_nonzero);
  table.add("any", any_or_all<false>);
  table.add("all", any_or_all<true>);
  table.add("var", variance<false>);
  table.add("std", variance<true>);
  table.add("var_mean", var_mean);
  table.add("logsumexp", logsumexp);
  table.add("vector_norm", vector_norm);
  table.add("trace", trace);
}

}  // namespace diverge::eager
