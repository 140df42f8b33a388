// Loss functions.
#include "engine/eager/kernels/lanes.h"
#include "engine/eager/kernels/places.h"
#include "engine/eager/kernels/pointwise.h"

namespace diverge::eager {
namespace {

// Applies the call's `reduction`. A mean is the sum over `total_weight`.
Tensor reduced(const Call& call, Tensor unreduced, std::vector<double> losses, double total_weight) {
  const std::string& reduction = call[call.op().find_param("reduction")].text();
  if (reduction == "none") {
    store(unreduced, losses);
    return unreduced;
  }
  const double total = sum_of(std::span(losses));
  return scalar_tensor(reduction == "sum" ? total : total / total_weight, call.result_type());
}

Tensor elementwise_loss(const Call& call, const std::function<double(double, double)>& loss) {
  const Sizes sizes = pointwise_sizes(call);
  const std::vector<double> targets = load_operand<double>(call, 1, call.compute_type(), sizes);
  std::vector<double> values = load_operand<double>(call, 0, call.compute_type(), sizes);
  for (size_t i = 0; i < values.size(); ++i) values[i] = loss(values[i], targets[i]);
  return reduced(call, pointwise_result(call, call.result_type()), std::move(values),
                 static_cast<double>(targets.size()));
}

Tensor mse_loss(const Call& call) {
  return elementwise_loss(call, [](double x, double y) { return (x - y) * (x - y); });
}

Tensor l1_loss(const Call& call) {
  return elementwise_loss(call, [](double x, double y) { return std::abs(x - y); });
}

Tensor smooth_l1_loss(const Call& call) {
  const double beta = call[3].number();
  call.require(beta >= 0, "beta cannot be negative");
  return elementwise_loss(call, [=](double x, double y) {
    const double distance = std::abs(x - y);
    return distance < beta ? 0.5 * distance * distance / beta : distance - 0.5 * beta;
  });
}

Tensor binary_cross_entropy_with_logits(const Call& call) {
  call.require(call.tensor(0).sizes == call.tensor(1).sizes, "the target must have the sizes of the input");
  return elementwise_loss(call, [](double x, double y) { return (1 - y) * x - log_sigmoid(x); });
}

// The classes lie along dimension 1, or along the only dimension.
template <bool kFromLogits>
Tensor class_loss(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Tensor& target = call.tensor(1);
  call.require(input.rank() > 0, "the input needs a dimension");
  const Lanes lanes(input, {input.rank() == 1 ? 0 : 1});
  const Sizes sizes = lanes.reduced_sizes(false);
  call.require(target.sizes == sizes || (sizes.empty() && target.sizes == Sizes{1}),
               "the target must have one class for each sample");
  call.require(!call.has(2) || call.tensor(2).sizes == Sizes{lanes.length()},
               "the weight must have one entry for each class");
  const std::vector<double> weights =
      call.has(2) ? load<double>(call.tensor(2)) : std::vector<double>(lanes.length(), 1);
  const Sizes labels = load<int64_t>(target);
  std::vector<double> scores = lanes.load<double>(input.dtype);
  std::vector<double> losses(labels.size());
  double total_weight = 0;
  for (int64_t i = 0; i < lanes.count(); ++i) {
    if (labels[i] == call[3].integer()) continue;
    const int64_t label = checked_index(labels[i], lanes.length(), Negatives::Rejected);
    const std::span<double> lane = lanes.lane(scores, i);
    if (kFromLogits) log_softmax_in_place(lane);
    // The product may overflow or underflow before a mean divides the weight out again.
    losses[i] = round_to(math_type(input.dtype), -lane[label] * weights[label]);
    total_weight += weights[label];
  }
  return reduced(call, allocate(input.dtype, sizes), std::move(losses), total_weight);
}

}  // namespace

void add_loss_kernels(KernelTable& table) {
  table.add("mse_loss", mse_loss);
  table.add("l1_loss", l1_loss);
  table.add("smooth_l1_loss", smooth_l1_loss);
  table.add("binary_cross_entropy_with_logits", binary_cross_entropy_with_logits);
  table.add("nll_loss", class_loss<false>);
  table.add("cross_entropy", class_loss<true>);
}

}  // namespace diverge::eager
