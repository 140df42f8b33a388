// Gradients of softmax, norms, losses and attention.
#include <limits>

#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

using B = const Backward&;
using Terms = const std::vector<Term>&;

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

Term softmax(B b) {
  const Term y = widen(b.result());
  return y * (b.grad() - (y * b.grad()).op("sum", {b.attribute(1), true}));
}

Term log_softmax(B b) {
  return b.grad() - widen(b.result()).op("exp") * widen(b.grad()).op("sum", {b.attribute(1), true});
}

Term normalize(Terms args) {
  return args[0] / args[0].op("vector_norm", {args[1], args[2], true}).op("clamp_min", {args[3]});
}

// A tensor with its mean taken out and its variance made one, over some dimensions.
struct Standardized {
  Standardized(const Term& x, Dims over, const Arg& eps)
      : dims(std::move(over)),
        value(x - mean_over(x, dims)),
        scale((mean_over(value * value, dims) + eps).op("rsqrt")) {
    value = value * scale;
  }

  // The gradient of the tensor, given that of `value`.
  Term pull_back(const Term& gradient) const {
    return (gradient - mean_over(gradient, dims) - value * mean_over(gradient * value, dims)) * scale;
  }

  Dims dims;
  Term value;
  Term scale;
};

Term layer_norm(B b) {
  const Term x = widen(b.saved(0));
  const Term weight = b.saved(2);
  b.saved(3);
  const Term gradient = widen(b.grad());
  if (b.wrt() == 3) return gradient;
  const int count = b.attribute(1).is<Args>() ? static_cast<int>(b.attribute(1).list().size()) : 1;
  Dims dims = reduced_dims(None{}, x.rank());
  dims.erase(dims.begin(), dims.end() - count);
  const Standardized standard(x, dims, b.attribute(4));
  if (b.wrt() == 2) return gradient * standard.value;
  return standard.pull_back(weight.is_none() ? gradient : gradient * weight);
}

// One value for each channel, lined up with dimension 1 of `x`.
Term per_channel(Term values, const Term& x) {
  for (int dim = 2; dim < x.rank(); ++dim) values = values.op("unsqueeze", {-1});
  return widen(values);
}

Dims all_but_channels(const Term& x) {
  Dims dims = reduced_dims(None{}, x.rank());
  dims.erase(dims.begin() + 1);
  return dims;
}

Term channel_sums(const Term& x) { return x.op("sum", {all_but_channels(x)}); }

Term group_norm(B b) {
  const Term x = widen(b.saved(0));
  const Term weight = b.saved(2);
  const Term gradient = widen(b.grad());
  if (b.wrt() == 3) return channel_sums(gradient);
  Args rest = x.sizes();
  rest[0] = 1;
  rest[1] = floordiv(x.size(1), b.attribute(1));
  const Args groups{x.size(0), b.attribute(1), product_of(b.machine(), rest)};
  const Standardized standard(x.op("reshape", {groups}), {2}, b.attribute(4));
  if (b.wrt() == 2) return channel_sums(gradient * standard.value.op("reshape", {x.sizes()}));
  const Term weighted = weight.is_none() ? gradient : gradient * per_channel(weight, x);
  return standard.pull_back(weighted.op("reshape", {groups})).op("reshape", {x.sizes()});
}

Term batch_norm(B b) {
  const Term x = widen(b.saved(0));
  const Term weight = b.saved(3);
  const Term mean = b.saved(1);
  const Term variance = b.saved(2);
  const Term gradient = widen(b.grad());
  if (b.wrt() == 4) return channel_sums(gradient);
  const Term weighted = weight.is_none() ? gradient : gradient * per_channel(weight, x);
  if (b.attribute(5).boolean()) {
    const Standardized standard(x, all_but_channels(x), b.attribute(6));
    return b.wrt() == 3 ? channel_sums(gradient * standard.value) : standard.pull_back(weighted);
  }
  const Term scale = (per_channel(variance, x) + b.attribute(6)).op("rsqrt");
  return b.wrt() == 3 ? channel_sums(gradient * (x - per_channel(mean, x)) * scale) : weighted * scale;
}

// The gradient of a pointwise loss, given the slope of each element's loss.
Term through_loss(B b, const Term& slope) {
  const Term gradient = slope * b.grad();
  return b.attribute(2).text() == "mean" ? gradient / product_of(b.machine(), slope.sizes()) : gradient;
}

// How far the operand that is being differentiated lies above the other.
Term excess(B b) {
  const DType dtype = math_type(b.grad().dtype());
  return b.saved(b.wrt()).to(dtype) - b.saved(1 - b.wrt()).to(dtype);
}

Term l1_loss(Terms args) {
  const Term losses = (args[0] - args[1]).op("abs");
  const std::string& reduction = args[2].arg().text();
  return reduction == "none" ? losses : losses.op(reduction);
}

Term smooth_l1_loss(B b) {
  const Term error = excess(b);
  const Term beta = b.meta(3);
  const Term is_linear = (error.op("abs") >= beta) | eq(beta, 0);
  return through_loss(b, where(is_linear, error.op("sign"), error / beta));
}

Term binary_cross_entropy_with_logits(B b) {
  const Term logits = widen(b.saved(0));
  const Term target = b.saved(1);
  return through_loss(b, b.wrt() == 0 ? logits.op("sigmoid") - target : -logits);
}

Term nll_loss(B b) {
  const Term x = b.saved(0);
  const Term target = x.rank() == 1 ? b.saved(1).op("reshape", {Args{}}) : b.saved(1);
  const Term ignored = eq(target, b.attribute(3));
  const Term classes = drop(ignored, target);
  const Term weights = drop(
      ignored, widen(b.saved(2).is_none() ? x.op("new_ones", {Args{}}) : b.saved(2).op("take", {classes})));
  Term slope = -weights * b.grad();
  if (b.attribute(4).text() == "mean") slope = slope / weights.op("sum");
  const int dim = x.rank() == 1 ? 0 : 1;
  return zeros(slope, x.sizes())
      .op("scatter", {dim, classes.op("unsqueeze", {dim}), drop(ignored, slope).op("unsqueeze", {dim})});
}

Term cross_entropy(Terms args) {
  return args[0]
      .op("log_softmax", {args[0].rank() == 1 ? 0 : 1})
      .op("nll_loss", {args[1], args[2], args[3], args[4]});
}

Term attention(Terms args) {
  const Term query = widen(args[0]);
  const Term& mask = args[3];
  const Term scale = args[5].is_none() ? as_tensor(query.size(-1), query).op("rsqrt") : args[5];
  Term scores = (query * scale).op("matmul", {widen(args[1]).op("transpose", {-1, -2})});
  const auto bias = [&](const Term& attends) { return where(attends, zeros(scores, {}), kMinusInfinity); };
  if (args[4].decide())
    scores = scores + bias(count_up(scores.size(-2)).op("unsqueeze", {1}) >= count_up(scores.size(-1)));
  if (!mask.is_none()) scores = scores + (mask.dtype() == DType::Bool ? bias(mask) : mask);
  // A row that attends to nothing gives zeros.
  const Term unattended = eq(scores, kMinusInfinity).op("all", {-1, true});
  const Term weights = drop(unattended, drop(unattended, scores).op("softmax", {-1})).to(query.dtype());
  return weights.op("matmul", {widen(args[2])}).to(args[0].dtype());
}

}  // namespace

void add_layers(Derivatives& t) {
  t.add("softmax", softmax);
  t.add("log_softmax", log_softmax);
  t.expand("normalize", normalize);
  t.add("layer_norm", layer_norm);
  t.add("group_norm", group_norm);
  t.add("batch_norm", batch_norm).rejected = {1, 2};
  t.add("mse_loss", [](B b) { return through_loss(b, excess(b) * 2); });
  t.expand("l1_loss", l1_loss);
  t.add("smooth_l1_loss", smooth_l1_loss);
  t.add("binary_cross_entropy_with_logits", binary_cross_entropy_with_logits);
  t.add("nll_loss", nll_loss).rejected = {2};
  t.expand("cross_entropy", cross_entropy);
  t.expand("scaled_dot_product_attention", attention);
}

}  // namespace diverge::autograd
