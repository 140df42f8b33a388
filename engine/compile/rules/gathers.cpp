// Rules for ops that read where a tensor of indices says, and for those whose size depends on data.
#include "engine/compile/rules/indices.h"

namespace diverge::compile {
namespace {

using C = const Call&;

Term gather_along(C c) {
  const int dim = dim_of(c, 1);
  require_index_within(c, c[2], c[0], dim);
  const Term source = at_least_1d(c[0]);
  const Term index = at_least_1d(c[2]);
  if (index.rank() != source.rank()) return full(c.term(0), source.dtype(), sizes_of(index));
  return reshape(gather(source, positions_with(checked_index(c, index, size_of(source, dim)), dim)),
                 sizes_of(c[2]));
}

Term select_slices(const Term& source, int dim, const Term& index) {
  Exprs sizes = sizes_of(source);
  sizes[dim] = numel(index);
  return gather(source, positions_with(along(flat(index), dim, sizes), dim));
}

Term index_select(C c) {
  const int dim = dim_of(c, 1);
  require(c, c[2].rank() <= 1, "the index must be a vector");
  const Term index = checked_index(c, c[2], size_of(c[0], dim));
  if (c[0].rank() > 0) return select_slices(c[0], dim, index);
  require(c, eq(numel(index), 1), "a 0-d tensor takes exactly one index");
  return c[0];
}

Term embedding(C c) {
  require(c, c[1].rank() == 2, "the weight must be a matrix");
  const int rank = c[0].rank();
  Exprs sizes = sizes_of(c[0]);
  sizes.push_back(size_of(c[1], 1));
  const Term rows = reindex(checked_index(c, c[0], size_of(c[1], 0)), identity_index(rank), sizes);
  return gather(c[1], {rows, iota(c.machine, index_symbol(rank), sizes)});
}

Term one_hot(C c) {
  Expr classes = c.integer(1);
  if (env(c.machine).decide_or_false(eq(classes, -1))) classes = to_expr(c[0].op("amax").op("item")) + 1;
  require(c, gt(classes, 0), "there must be at least one class");
  const Term labels = checked_index(c, c[0], classes).op("unsqueeze", {-1});
  return rounded(c, eq(labels, iota(c.machine, index_symbol(0), {classes})));
}

Terms nonzero(C c) {
  const Expr count = unbacked_size(c.machine, numel(c[0]));
  return library(c.machine, "nonzero", c.args, {{DType::Int64, {count, c[0].rank()}}}, {count});
}

Terms unique(C c) {
  const Expr count = unbacked_size(c.machine, numel(c[0]));
  return library(c.machine, "unique", c.args, {{c[0].dtype(), {count}}}, {count});
}

Term masked_select(C c) {
  const Exprs sizes = broadcast_sizes(c.machine, sizes_of(c[0]), sizes_of(c[1]));
  const Term places = flat(broadcast_to(c[1], sizes)).op("nonzero").op("select", {1, 0});
  return gather(flat(broadcast_to(c[0], sizes)), {places});
}

Term repeat_interleave(C c) {
  const Term source = c[2].is_none() ? flat(c[0]) : c[0];
  require(c, source.rank() > 0, "a 0-d tensor has no dimensions");
  const int dim = c[2].is_none() ? 0 : dim_of(c, 2);
  Exprs sizes = sizes_of(source);
  if (!c[1].is_tensor()) {
    const Expr repeats = c.integer(1);
    require(c, ge(repeats, 0), "the count is negative");
    Exprs index = identity_index(source.rank());
    index[dim] = floor_div(index[dim], max(repeats, 1));
    sizes[dim] = sizes[dim] * repeats;
    return reindex(source, index, sizes);
  }
  require(c, c[1].rank() <= 1, "the counts must be a vector");
  const Term repeats = broadcast_to(c[1], {sizes[dim]});
  require(c, repeats >= 0, "a count is negative");
  const Args call{iota(c.machine, index_symbol(0), {sizes[dim]}), repeats};
  const Expr total = env(c.machine).new_unbacked({.low = 0});
  return select_slices(source, dim,
                       library(c.machine, "repeat_interleave", call, {{DType::Int64, {total}}}, {total})[0]);
}

}  // namespace

void add_gather_rules(RuleTable& t) {
  t.add("gather", gather_along);
  t.add("index_select", index_select);
  t.add("take", [](C c) { return gather(flat(c[0]), {wrapped_index(c, c[1], numel(c[0]))}); });
  t.add("embedding", embedding);
  t.add("one_hot", one_hot);
  t.add("nonzero", nonzero);
  t.add("unique", unique);
  t.add("masked_select", masked_select);
  t.add("repeat_interleave", repeat_interleave);
}

}  // namespace diverge::compile
