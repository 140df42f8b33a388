// Rules for ops that give a copy of a tensor with some elements replaced or combined.
#include "engine/compile/rules/indices.h"

namespace diverge::compile {
namespace {

using enum Combiner;
using C = const Call&;

// The operands of a scatter op, as vectors if they are 0-d, and with the source cut to the index's sizes.
struct Scattering {
  Term base;
  Term source;
  Terms positions;

  Term into(const Term& start, Combiner combiner, const Term& values) const {
    return scatter(combiner, start, values, positions);
  }
  Term constant(const Arg& value, DType dtype) const {
    return full(base.with(value), dtype, sizes_of(source));
  }
};

template <class Build>
Term scatter_along(C c, Build build) {
  const int dim = dim_of(c, 1);
  require_index_within(c, c[2], c[0], dim);
  if (c[3].is_tensor()) require_index_within(c, c[2], c[3], -1);
  const Term base = at_least_1d(c[0]);
  const Term index = at_least_1d(c[2]);
  const Term source = at_least_1d(operand(c, 3));
  const bool ranks_fit = index.rank() == base.rank() && (!c[3].is_tensor() || index.rank() == source.rank());
  if (!ranks_fit) return c[0];  // the index is empty
  const Exprs sizes = sizes_of(index);
  const Term values = c[3].is_tensor() ? reindex(source, identity_index(index.rank()), sizes)
                                       : reindex(source, Exprs(1), sizes);
  const Terms positions = positions_with(checked_index(c, index, size_of(base, dim)), dim);
  return reshape(rounded(c, build(Scattering{base, values, positions})), sizes_of(c[0]));
}

Term scatter_with(C c, Combiner combiner) {
  return scatter_along(c, [&](const Scattering& s) { return s.into(s.base, combiner, s.source); });
}

Term scatter_reduce(C c) {
  const std::string& reduce = c.args[4].text();
  const Combiner combiner = reduce == "prod" ? Prod : reduce == "amax" ? Max : reduce == "amin" ? Min : Sum;
  return scatter_along(c, [&](const Scattering& s) {
    Term start = widen(s.base);
    if (!c.args[5].boolean()) {
      // Any element that takes part will do as the start of an extreme.
      const bool is_extreme = combiner == Max || combiner == Min;
      start =
          s.into(start, Replace, is_extreme ? s.source : s.constant(combiner == Prod ? 1 : 0, start.dtype()));
    }
    const Term combined = s.into(start, combiner, s.source);
    if (reduce != "mean") return combined;
    const Term own = full(c[5], DType::Int64, sizes_of(s.base));
    const Term counts = s.into(own, Sum, s.constant(1, DType::Int64)).op("clamp_min", {1});
    return is_float(combined.dtype()) ? combined / counts
                                      : floordiv(as_tensor(combined, DType::Int64), counts);
  });
}

// Combines slice i of `source` into the slice `index[i]` of the first operand.
Term scatter_slices(C c, Combiner combiner, const Term& source, const Term& index) {
  const int dim = dim_of(c, 1);
  const Term base = at_least_1d(c[0]);
  Exprs sizes = sizes_of(base);
  sizes[dim] = numel(index);
  require(c, index.rank() <= 1, "the index must be a vector");
  require_sizes(c, sizes_of(at_least_1d(source)), sizes, "the source");
  const Terms positions = positions_with(along(flat(index), dim, sizes), dim);
  return reshape(scatter(combiner, base, at_least_1d(source), positions), sizes_of(c[0]));
}

Term index_add(C c) {
  require(c, c[0].rank() == c[3].rank(), "the source must have the rank of the input");
  const Term source = c.args[4] == Arg(1) ? c[3] : map(ScalarOp::Mul, {wide(c, 3), wide(c, 4)});
  return scatter_slices(c, Sum, source, checked_index(c, c[2], size_of(c[0], dim_of(c, 1))));
}

Term index_copy(C c) {
  return scatter_slices(c, Replace, c[3], checked_index(c, c[2], size_of(c[0], dim_of(c, 1))));
}

Term index_fill(C c) {
  const int dim = dim_of(c, 1);
  Exprs sizes = sizes_of(at_least_1d(c[0]));
  const Term index = wrapped_index(c, c[2], sizes[dim]);
  sizes[dim] = numel(index);
  return scatter_slices(c, Replace, full(c[3], c[0].dtype(), sizes), index);
}

Term masked_scatter(C c) {
  const Exprs sizes = broadcast_sizes(c.machine, sizes_of(c[0]), sizes_of(c[1]));
  const Term mask = broadcast_to(c[1], sizes);
  const Term taken = reshape(flat(mask).op("cumsum", {0}), sizes);
  require(c, taken <= to_term(c.machine, numel(c[2])), "the source has fewer elements than the mask selects");
  return select(mask, gather(flat(c[2]), {taken - 1}), c[0]);
}

// The first operand, with the second written to `view` of it, whose elements lie at `index`.
Term write_to_view(C c, const Term& view, const Exprs& index) {
  require_sizes(c, sizes_of(c[1]), sizes_of(view), "the source");
  return update(c[0], c[1], index);
}

Term select_scatter(C c) {
  const Term view = c[0].op("select", {c[2], c[3]});
  const int dim = dim_of(c, 2);
  const Expr position = c.integer(3);
  Exprs index = identity_index(view.rank());
  index.insert(index.begin() + dim, position + lt(position, 0).as_int() * size_of(c[0], dim));
  return write_to_view(c, view, index);
}

Term slice_scatter(C c) {
  const Term view = c[0].op("slice", {c[2], c[3], c[4], c[5]});
  const int dim = dim_of(c, 2);
  const Expr size = size_of(c[0], dim);
  const Expr start = c[3].is_none() ? Expr(0) : min(max(c.integer(3), -size), size);
  Exprs index = identity_index(view.rank());
  index[dim] = start + lt(start, 0).as_int() * size + index[dim] * c.integer(5);
  return write_to_view(c, view, index);
}

Term diagonal_scatter(C c) {
  const Term view = c[0].op("diagonal", {c[2], c[3], c[4]});
  const Expr position = index_symbol(view.rank() - 1);
  Exprs index;
  for (int dim = 0, others = 0; dim < c[0].rank(); ++dim) {
    if (dim == dim_of(c, 3)) {
      index.push_back(position - min(c.integer(2), 0));
    } else {
      index.push_back(dim == dim_of(c, 4) ? position + max(c.integer(2), 0) : index_symbol(others++));
    }
  }
  return write_to_view(c, view, index);
}

// The tracer passes the whole storage as the first operand.
Term as_strided_scatter(C c) {
  const Exprs sizes = c.integers(2);
  const Exprs strides = c.integers(3);
  require(c, sizes.size() == strides.size(), "there must be a stride for each size");
  require_sizes(c, sizes_of(c[1]), sizes, "the source");
  Expr place = c[4].is_none() ? Expr(0) : c.integer(4);
  require(c, ge(place, 0), "the offset is negative");
  Expr last = place;
  for (int dim = 0; dim < c[1].rank(); ++dim) {
    require(c, ge(strides[dim], 0), "a stride is negative");
    require(c, ne(strides[dim], 0) || le(sizes[dim], 1) || eq(product(sizes), 0),
            "several elements of the view refer to a single memory location");
    place = place + strides[dim] * index_symbol(dim);
    last = last + strides[dim] * (sizes[dim] - 1);
  }
  require(c, eq(product(sizes), 0) || lt(last, numel(c[0])), "the view is out of bounds");
  return reshape(update(flat(c[0]), c[1], {place}), sizes_of(c[0]));
}

}  // namespace

void add_scatter_rules(RuleTable& t) {
  t.add("scatter", [](C c) { return scatter_with(c, Replace); });
  t.add("scatter_add", [](C c) { return scatter_with(c, Sum); });
  t.add("scatter_reduce", scatter_reduce);
  t.add("index_add", index_add);
  t.add("index_copy", index_copy);
  t.add("index_fill", index_fill, ResultLayout::Preserve);
  t.add("masked_scatter", masked_scatter);
  t.add("select_scatter", select_scatter, ResultLayout::Preserve);
  t.add("slice_scatter", slice_scatter, ResultLayout::Preserve);
  t.add("diagonal_scatter", diagonal_scatter, ResultLayout::Preserve);
  t.add("as_strided_scatter", as_strided_scatter);
}

}  // namespace diverge::compile
