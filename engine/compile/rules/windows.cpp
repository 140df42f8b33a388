// Rules for convolution and pooling, which slide a window over the last dimensions.
#include "engine/compile/rules/notation.h"

namespace diverge::compile {
namespace {

using C = const Call&;

// How a window moves along one spatial dimension.
struct Axis {
  Expr size;
  Expr kernel;
  Expr stride;
  Expr padding;
  Expr dilation;
  Expr count;  // of windows

  Expr span() const { return dilation * (kernel - 1) + 1; }
};

using Axes = std::vector<Axis>;

// An argument with one entry for each spatial dimension, or one for all.
Exprs per_axis(C c, int position, size_t spatial) {
  const Exprs values = c.integers(position);
  require(c, values.size() == 1 || values.size() == spatial, "a list has the wrong length");
  return values.size() == spatial ? values : Exprs(spatial, values[0]);
}

Axes make_axes(C c, const Exprs& kernel, const Exprs& stride, const Exprs& padding, const Exprs& dilation,
               bool rounds_up) {
  const int spatial = static_cast<int>(kernel.size());
  require(c, c[0].rank() == spatial + 1 || c[0].rank() == spatial + 2, "the input has the wrong rank");
  Axes axes;
  for (int i = 0; i < spatial; ++i) {
    Axis axis{size_of(c[0], i - spatial), kernel[i], stride[i], padding[i], dilation[i], 0};
    require(c, gt(axis.kernel, 0) && gt(axis.stride, 0) && gt(axis.dilation, 0) && ge(axis.padding, 0),
            "the kernel, stride and dilation must be positive, and the padding not negative");
    const Expr room = axis.size + 2 * axis.padding - axis.span();
    axis.count = (rounds_up ? ceil_div(room, axis.stride) : floor_div(room, axis.stride)) + 1;
    // The last window has to start before the padding at the end.
    if (rounds_up)
      axis.count = axis.count - ge((axis.count - 1) * axis.stride, axis.size + axis.padding).as_int();
    require(c, ge(axis.count, 1), "the window is larger than the padded input");
    axes.push_back(axis);
  }
  return axes;
}

// The input as [..., windows..., taps...], with `outside` for the taps that miss it.
Term windows_of(const Term& input, const Axes& axes, double outside) {
  const int spatial = static_cast<int>(axes.size());
  const int first = input.rank() - spatial;
  Exprs amounts;
  Exprs sizes = sizes_of(input);
  Exprs index = identity_index(input.rank());
  for (int i = 0; i < spatial; ++i) {
    const Axis& axis = axes[i];
    const Expr overhang = (axis.count - 1) * axis.stride + axis.span() - axis.size - axis.padding;
    amounts.insert(amounts.begin(), {axis.padding, max(overhang, 0)});
    sizes[first + i] = axis.count;
    sizes.push_back(axis.kernel);
    index[first + i] = index[first + i] * axis.stride + index_symbol(input.rank() + i) * axis.dilation;
  }
  return reindex(pad_with(input, amounts, input.with(outside)), index, sizes);
}

Term convolution(C c, int spatial) {
  require(c, c[1].rank() == spatial + 2, "the weight has the wrong rank");
  const Exprs filters = sizes_of(c[1]);
  const Axes axes = make_axes(c, {filters.begin() + 2, filters.end()}, per_axis(c, 3, spatial),
                              per_axis(c, 4, spatial), per_axis(c, 5, spatial), false);
  const int rank = c[0].rank();
  const int channel = rank - spatial - 1;
  const Expr groups = c.integer(6);
  require(c, gt(groups, 0) && ge(filters[0], groups),
          "there must be a filter for each of one or more groups");
  require(c, eq(mod(filters[0], groups), 0), "the number of groups must divide the filters");
  require(c, eq(size_of(c[0], channel), filters[1] * groups), "the input has the wrong number of channels");

  const Expr planes = channel == 0 ? size_of(c[0], 0) : size_of(c[0], 0) * size_of(c[0], 1);
  require(c, ne(numel(c[0]), 0) || eq(planes, 0), "only the batch or the channels may be empty");

  // Over [batch, filter, windows..., taps..., channel within the group].
  const Term windows = windows_of(wide(c, 0), axes, 0);
  Exprs sizes = sizes_of(windows);
  // Without input channels PyTorch gives no output channels either.
  sizes[channel] = filters[0] * ne(filters[1], 0).as_int();
  sizes.push_back(filters[1]);
  const Expr member = index_symbol(windows.rank());
  Exprs into_windows = identity_index(windows.rank());
  into_windows[channel] =
      floor_div(index_symbol(channel), floor_div(filters[0], groups)) * filters[1] + member;
  Exprs into_weight{index_symbol(channel), member};
  for (int tap : dim_range(rank, rank + spatial)) into_weight.push_back(index_symbol(tap));
  const Term products = reindex(windows, into_windows, sizes) * reindex(wide(c, 1), into_weight, sizes);
  const Term sums = reduce(Combiner::Sum, products, dim_range(rank, products.rank()));
  if (c[2].is_none()) return rounded(c, sums);
  require_sizes(c, sizes_of(c[2]), {filters[0]}, "the bias");
  return rounded(c, sums + along(wide(c, 2), channel, sizes_of(sums)));
}

Axes pooling_axes(C c, const Exprs& dilation, bool rounds_up) {
  const Exprs kernel = per_axis(c, 1, 2);
  const bool has_stride = !c[2].is_none() && !c.list(2).empty();
  const Axes axes =
      make_axes(c, kernel, has_stride ? per_axis(c, 2, 2) : kernel, per_axis(c, 3, 2), dilation, rounds_up);
  require(c, ne(size_of(c[0], -3), 0) && ne(axes[0].size, 0) && ne(axes[1].size, 0),
          "only the batch may be empty");
  for (const Axis& axis : axes)
    require(c, le(2 * axis.padding, axis.kernel), "the padding is more than half the kernel");
  return axes;
}

Term max_pool(C c) {
  const Term windows = windows_of(c[0], pooling_axes(c, per_axis(c, 4, 2), c.args[5].boolean()), -kInfinity);
  return reduce(Combiner::Max, windows, dim_range(c[0].rank(), windows.rank()));
}

Term average_pool(C c) {
  const Axes axes = pooling_axes(c, {1, 1}, c.args[4].boolean());
  const Term windows = windows_of(wide(c, 0), axes, 0);
  Expr divisor = 1;
  for (int i : {0, 1}) {
    const Axis& axis = axes[i];
    const Expr start = index_symbol(i) * axis.stride - axis.padding;
    const Expr counted_padding = c.args[5].boolean() ? axis.padding : Expr(0);
    divisor =
        divisor * (min(start + axis.kernel, axis.size + counted_padding) - max(start, -counted_padding));
  }
  const Term sums = reduce(Combiner::Sum, windows, dim_range(c[0].rank(), windows.rank()));
  return rounded(c, sums / iota(c.machine, divisor, {axes[0].count, axes[1].count}));
}

Term adaptive_average_pool(C c) {
  require(c, c[0].rank() == 3 || c[0].rank() == 4, "the input has the wrong rank");

  const Exprs counts = per_axis(c, 1, 2);
  const int rank = c[0].rank();
  Term result = wide(c, 0);
  for (int dim : {rank - 2, rank - 1}) {
    const Expr& count = counts[dim - (rank - 2)];
    const Expr size = size_of(result, dim);
    require(c, ge(count, 0), "the output size is negative");
    require(c, ne(size, 0) || (eq(counts[0], 1) && eq(counts[1], 1)), "a spatial dimension is empty");
    // Every window looks at the whole dimension, and keeps the elements between its bounds.
    Exprs sizes = sizes_of(result);
    sizes[dim] = count;
    const Expr start = floor_div(index_symbol(dim) * size, max(count, 1));
    const Expr end = ceil_div((index_symbol(dim) + 1) * size, max(count, 1));
    const Term lengths = iota(c.machine, end - start, sizes);
    sizes.push_back(size);
    Exprs index = identity_index(rank);
    index[dim] = index_symbol(rank);
    const Term inside = iota(c.machine, (ge(index[dim], start) && lt(index[dim], end)).as_int(), sizes);
    result = reduce(Combiner::Sum, select(ne(inside, 0), reindex(result, index, sizes), 0), {rank}) / lengths;
  }
  return rounded(c, result);
}

}  // namespace

void add_window_rules(RuleTable& t) {
  t.add("conv1d", [](C c) { return convolution(c, 1); });
  t.add("conv2d", [](C c) { return convolution(c, 2); });
  t.add("max_pool2d", max_pool);
  t.add("avg_pool2d", average_pool);
  t.add("adaptive_avg_pool2d", adaptive_average_pool);
}

}  // namespace diverge::compile
