// What compilers look for in order to replace it with something faster, and near misses of it, which they
// must leave alone.
#include <numeric>

#include "fuzz/grammar/productions.h"

namespace diverge::grammar {
namespace {

// Each of these builds on `x`, which has at least two dimensions, and may use its dimension `dim`.

void product_plus_addend(Builder& g, Ref x, int64_t /*dim*/) {
  const auto times_matrix = [&](Ref left) {
    return g.op("matmul",
                {left, g.tensor({.dtypes = {g.dtype(x)}, .shape = Shape{g.extent(x, -1), g.extent(x, -1)}})});
  };
  const Ref product = times_matrix(x);
  const Ref addend =
      g.rng.chance(0.3) ? times_matrix(g.like(x)) : g.broadcastable_to(product, {.dtypes = kNumbers});
  consume(g, g.op(g.rng.pick({"add", "add", "sub"}), {product, addend, g.rng.pick({1, 1, 2})}));
}

void scaled_softmax(Builder& g, Ref x, int64_t dim) {
  const Arg scale =
      g.rng.chance(0.4) ? g.scalar_for(g.dtype(x)) : Arg(g.broadcastable_to(x, {.dtypes = kFloats}));
  const Ref scaled = g.op(g.rng.pick({"mul", "div"}), {x, scale});
  const Ref shifted = g.op("exp", {g.op("sub", {scaled, g.op("amax", {scaled, dim, true})})});
  g.op("div", {shifted, g.op("sum", {shifted, dim, true})});
}

void attention(Builder& g, Ref x, int64_t /*dim*/) {
  // Fused kernels take a batch of heads.
  const Ref query = g.rng.chance(0.7) ? g.tensor({.dtypes = kFloats, .min_rank = 4, .max_rank = 4}) : x;
  if (query == kNothing) return;
  const Ref product = g.op("matmul", {query, g.op("transpose", {g.like(query), -2, -1})});
  Ref scores = g.op(g.rng.pick({"mul", "div"}), {product, g.rng.pick({0.5, 2.0, 2.0, -1.0})});
  if (scores == kNothing) return;
  if (g.rng.chance(0.5))
    scores = g.op("add", {scores, g.broadcastable_to(scores, {.dtypes = {g.dtype(query), DType::Bool}})});
  g.op("matmul", {g.op("softmax", {scores, g.rng.pick({-1, -1, -1, -2})}), g.like(query)});
}

void split_then_join(Builder& g, Ref x, int64_t dim) {
  const std::string_view op = g.rng.pick({"chunk", "chunk", "split", "split", "unbind"});
  const int64_t how =
      op == "chunk" ? g.rng.between(2, 3) : g.rng.between(1, largest(g.extent(x, dim)) / 2 + 1);
  const std::vector<Ref> pieces = g.op_all(op, op == "unbind" ? Args{x, dim} : Args{x, how, dim});
  Args parts;
  for (Ref piece : pieces)
    parts.emplace_back(g.rng.chance(0.7) ? piece : g.op(g.rng.pick({"neg", "relu"}), {piece}));
  if (g.rng.chance(0.5)) g.rng.shuffle(parts);
  if (parts.size() > 1 && g.rng.chance(0.2)) parts.pop_back();
  if (!parts.empty())
    consume(g, g.op(g.rng.pick({"cat", "cat", "stack"}), {parts, g.rng.chance(0.7) ? dim : g.dim(x)}));
}

void join_then_split(Builder& g, Ref x, int64_t dim) {
  const Ref joined = g.op("cat", {Args{x, g.like(x)}, dim});
  const Arg size = g.size_of(x, dim);
  for (Ref piece : g.op_all("split", {joined, Args{size, size}, dim})) {
    if (g.rng.chance(0.3)) consume(g, piece);
    if (g.rng.chance(0.15)) write_to(g, piece);
  }
}

void join_with_own_slice(Builder& g, Ref x, int64_t dim) {
  const Ref joined = g.op("cat", {Args{x, g.like(x)}, dim});
  g.op("cat", {Args{joined, g.op("slice", {joined, dim, g.rng.pick({0, 0, 1}), g.rng.between(-3, 4)})}, dim});
}

void scan_of_constant(Builder& g, Ref x, int64_t dim) {
  const Ref constant = g.op("full", {g.sizes_of(x), g.literal_for(g.dtype(x)), any_real_type(g)});
  consume(g, g.op("cumsum", {constant, dim, g.rng.chance(0.5) ? Arg() : Arg(any_real_type(g))}));
}

// As in a one-hot encoding, or the gradient of a loss.
void scatter_into_constant(Builder& g, Ref x, int64_t dim) {
  Shape shape = g.shape(x);
  shape[dim < 0 ? dim + g.rank(x) : dim] = fixed(1);
  const DType type = g.rng.chance(0.5) ? g.dtype(x) : any_real_type(g);
  const Ref constant = g.op("full", {g.sizes_of(x), g.literal_for(type), type});
  consume(g, g.op("scatter", {constant, dim, g.indices(shape, g.extent(x, dim)), g.literal_for(type)}));
}

void normalization(Builder& g, Ref x, int64_t dim) {
  const Ref centred = g.op("sub", {x, g.op("mean", {x, dim, true})});
  const Ref variance = g.op("add", {g.op("var", {x, g.rng.chance(0.7) ? dim : g.dim(x), 0, true}), 0.5});
  g.op("mul", {centred, g.rng.chance(0.5) ? g.op("rsqrt", {variance})
                                          : g.op("reciprocal", {g.op("sqrt", {variance})})});
}

// The reduction of the whole could start from that of each row.
void partial_and_whole_reduction(Builder& g, Ref x, int64_t dim) {
  const std::string_view op = g.rng.pick({"amax", "amin", "sum"});
  g.op(op, {x, dim, g.rng.chance(0.5)});
  if (g.rng.chance(0.3)) write_to(g, x);
  g.op(op, {x});
}

// As in the gradient of a normalization, where one kernel can sum both rows and columns.
void row_and_column_sums(Builder& g, Ref x, int64_t /*dim*/) {
  const Ref source = g.rng.chance(0.5) ? x : g.op("mul", {x, g.like(x)});
  const Ref rows = g.op(g.rng.pick({"sum", "sum", "mean", "amax"}), {source, -1, true});
  g.outputs.emplace_back(g.rng.chance(0.5) ? rows : g.op("sub", {x, rows}));
  g.outputs.emplace_back(g.op(g.rng.pick({"sum", "sum", "mean", "prod"}), {source, 0}));
}

// As in quantization by blocks: rows are normalized, and then reduced or scaled in groups.
void grouped_after_rows(Builder& g, Ref /*x*/, int64_t /*dim*/) {
  const int64_t group = g.rng.pick({2, 4, 16, 32});
  const int64_t groups = g.rng.pick({4, 8, 16});
  const Ref x = g.new_tensor(DType::Float32, {fixed(g.rng.between(2, 8)), fixed(groups * group)});
  if (x == kNothing) return;
  const Ref spread = g.op("add", {g.op("mean", {g.op("mul", {x, x}), -1, true}), 0.5});
  const Ref blocks = g.op("reshape", {g.op("mul", {x, g.op("rsqrt", {spread})}), Args{-1, groups, group}});
  const Ref scale = g.op(g.rng.pick({"amax", "amax", "sum"}), {g.op("abs", {blocks}), -1, true});
  g.outputs.emplace_back(scale);
  if (g.rng.chance(0.3)) return;
  const Ref scaled = g.op("div", {blocks, g.op("add", {scale, 1})});
  const auto lane = [&](int64_t start) { return g.op("slice", {scaled, -1, start, group, 2}); };
  g.outputs.emplace_back(g.rng.chance(0.5) ? scaled : g.op("sub", {lane(0), lane(1)}));
}

void view_and_its_inverse(Builder& g, Ref x, int64_t /*dim*/) {
  Sizes order(g.rank(x));
  std::iota(order.begin(), order.end(), 0);
  g.rng.shuffle(order);
  Sizes inverse = order;
  if (g.rng.chance(0.7)) {
    for (int64_t i = 0; i < order.size(); ++i) inverse[order[i]] = i;
  }
  const Ref source = g.rng.chance(0.5) ? x : g.op("mul", {x, 2});
  const Ref back = g.rng.chance(0.5) ? g.op("permute", {g.op("permute", {source, order}), inverse})
                                     : g.op("reshape", {g.op("flatten", {source}), g.sizes_of(x)});
  if (g.rng.chance(0.3)) write_to(g, back);
  g.outputs.emplace_back(g.rng.chance(0.5) ? back : consume(g, back));
}

}  // namespace

void fused_pattern(Builder& g) {
  const Ref x = g.tensor(
      {.dtypes = g.rng.chance(0.75) ? kFloats : kNumbers, .min_rank = 2, .max_rank = g.rng.pick({2, 2, 4})});
  if (x == kNothing) return;
  const auto build =
      g.rng.pick({product_plus_addend, scaled_softmax, attention, split_then_join, join_then_split,
                  join_with_own_slice, scan_of_constant, scatter_into_constant, normalization,
                  partial_and_whole_reduction, row_and_column_sums, row_and_column_sums, grouped_after_rows,
                  grouped_after_rows, view_and_its_inverse});
  build(g, x, g.dim(x));
}

}  // namespace diverge::grammar
