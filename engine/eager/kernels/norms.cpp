// Softmax, gating and the normalization layers.
#include <algorithm>
#include <numeric>

#include "engine/eager/kernels/lanes.h"

namespace diverge::eager {
namespace {

Kernel along_dim(void (*change)(std::span<double>)) {
  return [change](const Call& call) {
    return Lanes(call.tensor(0), {call.dim(1)}).transform<double>(call.compute_type(), change);
  };
}

Tensor glu(const Call& call) {
  const Tensor& input = call.tensor(0);
  const int dim = call.dim(1);
  call.require(input.rank() > 0 && input.sizes[dim] % 2 == 0, "the dimension must have an even size");
  const int64_t half = input.sizes[dim] / 2;
  const Tensor gated = slice(input, dim, 0, half);
  const std::vector<double> gates = load<double>(slice(input, dim, half, 2 * half));
  std::vector<double> values = load<double>(gated);
  for (size_t i = 0; i < values.size(); ++i) values[i] *= sigmoid(gates[i]);
  return make_tensor(input.dtype, gated.sizes, values);
}

Tensor normalize(const Call& call) {
  const DType dtype = call.compute_type();
  const double order = call[1].number();
  const double least = round_to(dtype, call[3].number());
  const Lanes lanes(call.tensor(0), {call.dim(2)});
  call.require(lanes.length() > 0 || (order >= 0 && !std::isinf(order)),
               "this norm has no value for an empty dimension");
  return lanes.transform<double>(dtype, [=](std::span<double> lane) {
    const double norm = larger(round_to(dtype, norm_of(lane, order)), least);
    for (double& value : lane) value /= norm;
  });
}

// Gives each run of `length` values the mean 0 and the variance 1.
void standardize(std::vector<double>& values, int64_t length, double eps) {
  for (size_t start = 0; start < values.size(); start += length) {
    const std::span<double> run(values.data() + start, length);
    const double mean = mean_of(run);
    const double scale = 1 / std::sqrt(squared_deviations(run, mean) / static_cast<double>(length) + eps);
    for (double& value : run) value = (value - mean) * scale;
  }
}

// A weight, a bias or a running statistic. Without one, every entry is `fallback`.
std::vector<double> parameter(const Call& call, int position, const Sizes& sizes, double fallback) {
  if (!call.has(position)) return std::vector<double>(count_elements(sizes), fallback);
  if (call.tensor(position).sizes != sizes) {
    call.reject(fmt::format("{} must have the sizes {}", call.op().params[position].name, to_string(sizes)));
  }
  return load<double>(call.tensor(position));
}

// Applies the weight at `position` and the bias after it. Each of their entries covers `run` values in a row.
void scale_and_shift(const Call& call, int position, const Sizes& sizes, int64_t run,
                     std::vector<double>& values) {
  const std::vector<double> weight = parameter(call, position, sizes, 1);
  const std::vector<double> bias = parameter(call, position + 1, sizes, 0);
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t entry = i / run % weight.size();
    values[i] = values[i] * weight[entry] + bias[entry];
  }
}

Tensor layer_norm(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Sizes sizes = call[1].integers();
  call.require(!sizes.empty() && sizes.size() <= input.rank() &&
                   std::equal(sizes.rbegin(), sizes.rend(), input.sizes.rbegin()),
               "normalized_shape must be the last sizes of the input");
  std::vector<double> values = load<double>(input);
  standardize(values, count_elements(sizes), call[4].number());
  scale_and_shift(call, 2, sizes, 1, values);
  return make_tensor(input.dtype, input.sizes, values);
}

Tensor group_norm(const Call& call) {
  const Tensor& input = call.tensor(0);
  const int64_t groups = call[1].integer();
  call.require(input.rank() >= 2, "the input needs at least 2 dimensions");
  const int64_t channels = input.sizes[1];
  call.require(groups > 0 && channels % groups == 0, "the groups must divide the channels");
  call.require(product(input.sizes, 1, input.rank()) > 0, "only the batch may be empty");
  call.require(input.numel() != groups, "a group needs more than one value");
  const int64_t area = product(input.sizes, 2, input.rank());
  std::vector<double> values = load<double>(input);
  standardize(values, channels / groups * area, call[4].number());
  scale_and_shift(call, 2, {channels}, area, values);
  return make_tensor(input.dtype, input.sizes, values);
}

Tensor batch_norm(const Call& call) {
  const Tensor& input = call.tensor(0);
  call.require(input.rank() >= 2, "the input needs at least 2 dimensions");
  const Sizes channels = {input.sizes[1]};
  const int64_t per_channel = input.sizes[0] * product(input.sizes, 2, input.rank());
  const double eps = call[6].number();
  std::vector<double> values = load<double>(moved_dim(input, 1, 0));
  if (call[5].boolean()) {
    call.require(per_channel != 1, "training needs more than one value for each channel");
    if (call.has(1) || call.has(2))
      throw Unsupported("batch_norm: the engine does not update running statistics");
    call.require(!(eps <= 0), "training needs a positive eps");
    standardize(values, per_channel, eps);
  } else {
    call.require(values.empty() || (call.has(1) && call.has(2)), "evaluation needs the running statistics");
    const std::vector<double> means = parameter(call, 1, channels, 0);
    const std::vector<double> variances = parameter(call, 2, channels, 1);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = (values[i] - means[i / per_channel]) / std::sqrt(variances[i / per_channel] + eps);
    }
  }
  scale_and_shift(call, 3, channels, per_channel, values);
  Tensor result = allocate(input.dtype, input.sizes);
  store(moved_dim(result, 1, 0), values);
  return result;
}

}  // namespace

void add_norm_kernels(KernelTable& table) {
  table.add("softmax", along_dim(softmax_in_place));
  table.add("log_softmax", along_dim(log_softmax_in_place));
  table.add("glu", glu);
  table.add("normalize", preserving_layout(normalize));
  table.add("layer_norm", layer_norm);
  table.add("group_norm", group_norm);
  table.add("batch_norm", batch_norm);
}

}  // namespace diverge::eager
