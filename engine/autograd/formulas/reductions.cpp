// Gradients of reductions, scans and sorts.
#include <limits>

#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

using B = const Backward&;

// The dimensions that a call reduced, and whether it kept them.
class Reduced {
 public:
  Reduced(B b, int dim_param, int keepdim_param)
      : input_(b.meta(0)),
        dims_(reduced_dims(b.attribute(dim_param), input_.rank())),
        kept_(b.attribute(keepdim_param).boolean()) {}

  const Dims& dims() const { return dims_; }

  // A result, or its gradient, with the rank of the input.
  Term restore(Term value) const {
    if (kept_) return value;
    for (int64_t dim : dims_) value = value.op("unsqueeze", {dim});
    return value;
  }
  Term spread(const Term& value) const { return restore(value).op("expand", {input_.sizes()}); }

  Term count() const {
    Args sizes;
    for (int64_t dim : dims_) sizes.push_back(input_.size(dim));
    return product_of(input_.machine(), sizes);
  }

  // The gradient, divided evenly among the winners.
  Term share(const Term& gradient, const Term& winners) const {
    return restore(gradient) / sum_over(winners.to(DType::Int64), dims_) * winners;
  }

 private:
  Term input_;
  Dims dims_;
  bool kept_;
};

Term extremum(B b, int result) {
  const Reduced reduced(b, 1, 2);
  return reduced.share(b.grad(result), eq(b.saved(0), reduced.restore(b.result(result))));
}

Term aminmax(B b) {
  if (b.has_grad(0) && b.has_grad(1)) return extremum(b, 0) + extremum(b, 1);
  return extremum(b, b.has_grad(0) ? 0 : 1);
}

// Adds the gradient of the values at their indices.
Term at_indices(B b, const Arg& dim, const Term& indices, const Term& gradient) {
  return zeros(gradient, b.meta(0).sizes()).op("scatter_add", {dim, indices, gradient});
}

Term selected(B b) {
  const Reduced reduced(b, 1, 2);
  return at_indices(b, b.attribute(1), reduced.restore(b.result(1)), reduced.restore(b.grad()));
}

// Dividing the product by an element fails only for a zero, which has a gradient if it is the only one.
Term prod(B b) {
  const Reduced reduced(b, 1, 2);
  const Term x = b.saved(0).to(b.grad().dtype());
  const Term is_zero = eq(x, 0);
  const Term nonzero = where(is_zero, 1, x);
  const Term of_nonzero = reduced.restore(nonzero.op("prod", {b.attribute(1), b.attribute(2)}));
  const Term zero_count = sum_over(is_zero.to(DType::Int64), reduced.dims());
  const Term gradient = reduced.restore(b.grad()) * where(is_zero, keep(eq(zero_count, 1), of_nonzero),
                                                          reduced.restore(b.result()) / nonzero);
  // Over a whole tensor, two zeros settle it even beside a NaN.
  return b.attribute(1).is_none() ? drop(zero_count > 1, gradient) : gradient;
}

Term variance(B b, const Term& gradient) {
  const Reduced reduced(b, 1, 3);
  const Term x = widen(b.saved(0));
  const Term deviation = x - mean_over(x, reduced.dims());
  const Term freedom = as_tensor(reduced.count() - b.attribute(2), deviation);
  // Without degrees of freedom the slope is infinite, and always upwards.
  return reduced.restore(gradient) * where(freedom > 0, 2.0 / freedom * deviation, deviation.op("abs") / 0.0);
}

Term var_mean(B b) {
  const Reduced reduced(b, 1, 3);
  const Term of_mean = reduced.spread(b.grad(1)) / reduced.count();
  return b.has_grad(0) ? variance(b, b.grad(0)) + of_mean : of_mean.op("expand", {b.saved(0).sizes()});
}

Term vector_norm(B b) {
  const Reduced reduced(b, 2, 3);
  const Term x = b.saved(0);
  const Term norm = reduced.restore(b.result());
  const Term gradient = reduced.restore(b.grad());
  const Term order = b.meta(1);
  if (eq(order, 0).decide()) return x.with(None{});
  if (eq(order, 1).decide()) return x.op("sgn") * gradient;
  if (eq(order, 2).decide()) return gradient * drop(eq(norm, 0), x / norm);
  const Term magnitude = x.op("abs");
  if (eq(order.op("sym_abs"), std::numeric_limits<double>::infinity()).decide()) {
    return x.op("sgn") * reduced.share(b.grad(), eq(magnitude, norm) | x.op("isnan"));
  }
  const Term slope = x.op("sgn") * drop(eq(x, 0), magnitude.op("pow", {order - 1}));
  return slope * drop(eq(norm, 0), gradient / norm.op("pow", {order - 1}));
}

Term trace(B b) {
  const Term blank = zeros(b.grad(), b.meta(0).sizes());
  return blank.op("diagonal_scatter", {b.grad().op("expand", {blank.op("diagonal").sizes()})});
}

// A scan from the far end.
Term backwards(const Term& values, std::string_view scan, int dim) {
  return values.rank() == 0 ? values : values.op("flip", {dim}).op(scan, {dim}).op("flip", {dim});
}

// Elements before the first zero divide the results. That zero is treated as a one, and later elements have
// no effect.
Term cumprod(B b) {
  const int dim = b.dim(1);
  const Term x = b.saved(0);
  const Term gradient = b.grad().to(x.dtype());
  const Term is_zero = eq(x, 0);
  const Term zeros_so_far = is_zero.op("cumsum", {dim});
  const Term first_zero = is_zero & eq(zeros_so_far, 1);
  const Term before = backwards(keep(eq(zeros_so_far, 0), gradient * b.result()), "cumsum", dim) / x;
  const Term without_it = where(first_zero, 1, x).op("cumprod", {dim});
  const Term at_zero = backwards(keep(eq(zeros_so_far, 1), gradient * without_it), "cumsum", dim);
  return where(eq(zeros_so_far, 0), before, keep(first_zero, at_zero));
}

// Works on logarithms, so the positive and the negative part of the gradient go separately.
Term logcumsumexp(B b) {
  const auto part = [&](const Term& gradient) {
    const Term logarithm = where(gradient > 0, gradient.op("log"), -std::numeric_limits<double>::infinity());
    return (backwards(logarithm - b.result(), "logcumsumexp", b.dim(1)) + b.saved(0)).op("exp");
  };
  return part(widen(b.grad())) - part(-widen(b.grad()));
}

Term diff(const std::vector<Term>& args) {
  const Term& x = args[0];
  return x.op("slice", {args[1], 1}) - x.op("slice", {args[1], None{}, -1});
}

}  // namespace

void add_reductions(Derivatives& t) {
  t.add("sum", [](B b) { return Reduced(b, 1, 2).spread(grad_of_same_kind(b)); }).refused = kBool | kInts;
  t.add("nansum", [](B b) { return Reduced(b, 1, 2).spread(b.grad()) * !b.saved(0).op("isnan"); }).refused =
      kBool | kInts;
  t.add("prod", prod).refused = kBool | kInts;
  t.add("mean", [](B b) { return Reduced(b, 1, 2).spread(grad_of_same_kind(b)) / Reduced(b, 1, 2).count(); });
  t.add({"amax", "amin"}, [](B b) { return extremum(b, 0); });
  t.add("aminmax", aminmax);
  t.add({"max", "min"}, selected);
  t.add("var", [](B b) { return variance(b, b.grad()); });
  t.add("std", [](B b) { return variance(b, drop(eq(b.result(), 0), b.grad() / (b.result() * 2))); });
  t.add("var_mean", var_mean);
  t.add("logsumexp", [](B b) {
    const Reduced reduced(b, 1, 2);
    return reduced.restore(b.grad()) * (b.saved(0) - reduced.restore(b.result())).op("exp");
  });
  t.add("vector_norm", vector_norm);
  t.add("trace", trace);

  t.add("cumsum", [](B b) { return backwards(b.grad().to(b.meta(0).dtype()), "cumsum", b.dim(1)); }).refused =
      kBool | kInts;
  t.add("cumprod", cumprod).refused = kBool | kInts;
  t.add({"cummax", "cummin"},
        [](B b) { return at_indices(b, b.attribute(1), b.result(1), b.grad().to(b.saved(0).dtype())); });
  t.add("logcumsumexp", logcumsumexp);
  t.expand("diff", diff);

  t.add("sort", [](B b) { return at_indices(b, b.attribute(1), b.result(1), b.grad()); });
  t.add("topk", [](B b) { return at_indices(b, b.attribute(2), b.result(1), b.grad()); });
}

}  // namespace diverge::autograd
