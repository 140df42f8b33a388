// Ops that make a tensor without reading the elements of another. What PyTorch leaves uninitialized is zero.
#include <cmath>

#include "engine/core/rng.h"
#include "engine/eager/arithmetic.h"
#include "engine/eager/kernel.h"

namespace diverge::eager {
namespace {

Tensor filled(Tensor tensor, const Arg& value) {
  fill(tensor, value);
  return tensor;
}

template <int kSizesAt>
Tensor zeros(const Call& call) {
  return allocate(call.result_type(), call[kSizesAt].integers());
}

Tensor zeros_like(const Call& call) {
  return allocate(call.result_type(), call.tensor(0).sizes, preserved_strides(call.tensor(0)));
}

Tensor full(const Call& call) {
  const Arg& value = call[1];
  const DType inferred = value.is<bool>() ? DType::Bool : value.is<int64_t>() ? DType::Int64 : DType::Float32;
  return filled(allocate(call.has(2) ? call.result_type() : inferred, call[0].integers()), value);
}

// Any stream will do. This one depends on nothing but the position.
Tensor rand_like(const Call& call) {
  Tensor result = zeros_like(call);
  Rng rng(0);
  std::vector<double> values(result.numel());
  // Eight bits, so that no dtype rounds a value up to 1.
  for (double& value : values) value = static_cast<double>(rng.below(256)) / 256;
  store(result, values);
  return result;
}

Tensor arange(const Call& call) {
  const bool integral = !call[0].is<double>() && !call[1].is<double>() && !call[2].is<double>();
  const DType dtype = call.has(3) ? call.result_type() : integral ? DType::Int64 : DType::Float32;
  const double start = call[0].number();
  const double end = call[1].number();
  const double step = call[2].number();
  call.require(std::isfinite(start) && std::isfinite(end), "the bounds must be finite");
  call.require((step > 0 && end >= start) || (step < 0 && end <= start),
               "the step must lead from start to end");
  // An integer result steps by integers, whatever the arguments are.
  return with_real_type(dtype, [&]<class T>(T) {
    const DType wide = is_float(dtype) ? DType::Float64 : DType::Int64;
    const T first = scalar_as<T>(call[0], wide);
    const T stride = scalar_as<T>(call[2], wide);
    long double steps = (end - start) / step;
    if (dtype == DType::Int64 && integral)
      steps = (static_cast<long double>(call[1].integer()) - first) / stride;
    if (!(steps <= kMaxElements)) throw Unsupported("arange: the size is above the limit");
    std::vector<T> values(static_cast<size_t>(std::ceil(steps)));
    for (size_t i = 0; i < values.size(); ++i) values[i] = plus(first, times(stride, static_cast<T>(i)));
    return make_tensor(dtype, {static_cast<int64_t>(values.size())}, values);
  });
}

// The second half counts back from the end, so that both ends are exact.
Tensor linspace(const Call& call) {
  const DType dtype = call.result_type();
  const double start = round_to(dtype, call[0].number());
  const double end = round_to(dtype, call[1].number());
  const int64_t steps = count_elements({call[2].integer()});
  if (steps == 1) return filled(allocate(dtype, {1}), start);
  const double step = (end - start) / static_cast<double>(steps - 1);
  std::vector<double> values(steps);
  for (int64_t i = 0; i < steps; ++i)
    values[i] = i < steps / 2 ? start + step * i : end - step * (steps - 1 - i);
  return make_tensor(dtype, {steps}, values);
}

Tensor eye(const Call& call) {
  Tensor result = allocate(call.result_type(), {call[0].integer(), call[1].integer()});
  fill(diagonal(result, 0, 0, 1), 1);
  return result;
}

}  // namespace

void add_creation_kernels(KernelTable& table) {
  table.add("zeros", zeros<0>);
  table.add("empty", zeros<0>);
  table.add("ones", [](const Call& call) { return filled(zeros<0>(call), 1); });
  table.add("full", full);
  table.add("zeros_like", zeros_like);
  table.add("empty_like", zeros_like);
  table.add("ones_like", [](const Call& call) { return filled(zeros_like(call), 1); });
  table.add("full_like", [](const Call& call) { return filled(zeros_like(call), call[1]); });
  table.add("rand_like", rand_like);
  table.add("new_zeros", zeros<1>);
  table.add("new_ones", [](const Call& call) { return filled(zeros<1>(call), 1); });
  table.add("new_full", [](const Call& call) { return filled(zeros<1>(call), call[2]); });
  table.add("arange", arange);
  table.add("linspace", linspace);
  table.add("eye", eye);
}

}  // namespace diverge::eager
