// Rules for softmax and the normalization layers.
#include "engine/compile/rules/notation.h"
#include "engine/core/error.h"

namespace diverge::compile {
namespace {

using C = const Call&;

Term across(C c, Combiner combiner, const Term& tensor) {
  const int dim = dim_of(c, 1);
  return tensor.rank() == 0 ? tensor : reduce(combiner, tensor, {dim}, true);
}

// The input less its largest element, whose exponentials cannot overflow.
Term shifted(C c) { return wide(c, 0) - across(c, Combiner::Max, wide(c, 0)); }

Term softmax(C c) {
  const Term weights = shifted(c).op("exp");
  return rounded(c, weights / across(c, Combiner::Sum, weights));
}

Term log_softmax(C c) {
  const Term x = shifted(c);
  return rounded(c, x - across(c, Combiner::Sum, x.op("exp")).op("log"));
}

Term normalize(C c) { return c[0] / c[0].op("vector_norm", {c[1], c[2], true}).op("clamp_min", {c[3]}); }

// In float64: where the elements are close together, their differences from the mean are mostly its error.
Term standardize(const Term& input, const Dims& dims, const Term& eps) {
  const Term x = as_tensor(input, DType::Float64);
  const Term deviation = x - mean_over(x, dims);
  return deviation * (mean_over(deviation * deviation, dims) + eps).op("rsqrt");
}

// Applies the optional weight at `position` and the bias after it, each of which `place` lines up with `x`.
template <class Place>
Term affine(C c, Term x, int position, Place place) {
  if (!c[position].is_none()) x = x * place(position);
  if (!c[position + 1].is_none()) x = x + place(position + 1);
  return rounded(c, x);
}

Term layer_norm(C c) {
  const Exprs shape = c.integers(1);
  const Exprs sizes = sizes_of(c[0]);
  const int first = c[0].rank() - static_cast<int>(shape.size());
  require(c, !shape.empty() && first >= 0, "normalized_shape must name some of the input's dimensions");
  require_sizes(c, {sizes.begin() + first, sizes.end()}, shape, "the end of the input");
  return affine(c, standardize(c[0], dim_range(first, c[0].rank()), c[4]), 2, [&](int position) {
    require_sizes(c, sizes_of(c[position]), shape, c.op.params[position].name);
    return c[position];
  });
}

Term per_channel(C c, int position) {
  require_sizes(c, sizes_of(c[position]), {size_of(c[0], 1)}, c.op.params[position].name);
  return along(as_tensor(c[position], DType::Float64), 1, sizes_of(c[0]));
}

Term group_norm(C c) {
  require(c, c[0].rank() >= 2, "the input must have at least two dimensions");
  const Exprs sizes = sizes_of(c[0]);
  const Expr groups = c.integer(1);
  require(c, gt(groups, 0), "the number of groups must be positive");
  require(c, eq(mod(sizes[1], groups), 0), "the number of groups must divide the channels");
  const Expr members = floor_div(sizes[1], groups) * product(std::span(sizes).subspan(2));
  require(c, gt(members, 0), "only the batch may be empty");
  require(c, ne(sizes[0] * members, 1), "there must be more than one value for each channel");
  const Term standard = standardize(reshape(c[0], {sizes[0], groups, members}), {2}, c[4]);
  return affine(c, reshape(standard, sizes), 2, [&](int position) { return per_channel(c, position); });
}

Term batch_norm(C c) {
  require(c, c[0].rank() >= 2, "the input must have at least two dimensions");
  const auto place = [&](int position) { return per_channel(c, position); };
  if (!c.args[5].boolean()) {
    const bool has_statistics = !c[1].is_none() && !c[2].is_none();
    require(c, Cond(has_statistics) || eq(numel(c[0]), 0), "evaluation needs the running statistics");
    const auto statistic = [&](int position) {
      return c[position].is_none() ? c.term(1.0) : place(position);
    };
    return affine(c, (c[0] - statistic(1)) / as_tensor(statistic(2) + c[6], DType::Float64).op("sqrt"), 3,
                  place);
  }
  if (!c[1].is_none() || !c[2].is_none()) throw Unsupported("batch_norm: training with running statistics");
  require(c, !(c[6] <= 0), "training needs a positive eps");
  Exprs others = sizes_of(c[0]);
  others[1] = 1;
  require(c, ne(product(others), 1), "there must be more than one value for each channel");
  Dims dims = dim_range(0, c[0].rank());
  dims.erase(dims.begin() + 1);
  return affine(c, standardize(c[0], dims, c[6]), 3, place);
}

}  // namespace

void add_norm_rules(RuleTable& t) {
  t.add("softmax", softmax);
  t.add("log_softmax", log_softmax);
  t.add("normalize", normalize, ResultLayout::Preserve);
  t.add("layer_norm", layer_norm);
  t.add("group_norm", group_norm);
  t.add("batch_norm", batch_norm);
}

}  // namespace diverge::compile
