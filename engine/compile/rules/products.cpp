// Rules for matrix products and attention. Large float products are library calls; the rest become loops.
#include "engine/compile/rules/notation.h"

namespace diverge::compile {
namespace {

using C = const Call&;

// Up to this many results, a call to GEMM costs more than it saves.
constexpr int kSmallResult = 4;

// Both operands are laid out over [..., m, n, k] by their indices. Broadcasting them against each other
// instead would have to tell whether a size is 1, which an unbacked one does not reveal.
Term multiply_and_sum(const Term& left, const Term& right) {
  const int rank = left.rank();
  Exprs sizes = sizes_of(left);
  sizes.insert(sizes.end() - 1, size_of(right, -1));
  Exprs into_left = identity_index(rank);
  Exprs into_right = into_left;
  into_left[rank - 1] = into_right[rank - 2] = index_symbol(rank);
  const Term products = reindex(widen(left), into_left, sizes) * reindex(widen(right), into_right, sizes);
  return as_tensor(reduce(Combiner::Sum, products, {rank}), left.dtype());
}

// For mm and bmm: operands of one rank, whose batch sizes are equal.
Term matrix_product(C c, int rank) {
  const Term left = c[0];
  const Term right = c[1];
  require(c, left.rank() == rank && right.rank() == rank, "an operand has the wrong rank");
  if (rank == 3) require(c, eq(size_of(left, 0), size_of(right, 0)), "the batch sizes differ");
  require(c, eq(size_of(left, -1), size_of(right, -2)), "the inner sizes differ");
  const Expr rows = size_of(left, -2);
  const Expr columns = size_of(right, -1);
  const Cond is_thin = eq(rows, 1) || eq(columns, 1) || eq(size_of(left, -1), 1);
  ShapeEnv& shapes = env(c.machine);
  if (!is_inexact(left.dtype()) || shapes.known_true(is_thin) ||
      shapes.known_true(le(rows * columns, kSmallResult))) {
    return multiply_and_sum(left, right);
  }
  Exprs sizes = sizes_of(left);
  sizes.back() = columns;
  return library(c.machine, c.op.name, c.args, {{left.dtype(), sizes}})[0];
}

Term batched_product(const Term& left, const Term& right) {
  const auto batch_of = [](const Term& matrices) {
    const Exprs sizes = sizes_of(matrices);
    return Exprs(sizes.begin(), sizes.end() - 2);
  };
  const Exprs batch = broadcast_sizes(left.machine(), batch_of(left), batch_of(right));
  if (batch.empty()) return left.op("mm", {right});
  const auto with_batch = [&](const Expr& rows, const Expr& columns) {
    Exprs sizes = batch;
    sizes.insert(sizes.end(), {rows, columns});
    return sizes;
  };
  const auto stacked = [&](const Term& matrices) {
    const Expr rows = size_of(matrices, -2);
    const Expr columns = size_of(matrices, -1);
    return reshape(broadcast_to(matrices, with_batch(rows, columns)), {product(batch), rows, columns});
  };
  return reshape(stacked(left).op("bmm", {stacked(right)}),
                 with_batch(size_of(left, -2), size_of(right, -1)));
}

// A vector is a matrix of one row on the left, and of one column on the right.
Term matmul(C c) {
  require(c, c[0].rank() > 0 && c[1].rank() > 0, "an operand cannot be 0-d");
  const bool left_is_vector = c[0].rank() == 1;
  const bool right_is_vector = c[1].rank() == 1;
  Term result = batched_product(left_is_vector ? c[0].op("unsqueeze", {0}) : c[0],
                                right_is_vector ? c[1].op("unsqueeze", {1}) : c[1]);
  if (left_is_vector) result = result.op("select", {-2, 0});
  return right_is_vector ? result.op("select", {-1, 0}) : result;
}

Term matmul_of_ranks(C c, int left, int right) {
  require(c, c[0].rank() == left && c[1].rank() == right, "an operand has the wrong rank");
  return matmul(c);
}

Term outer(C c) {
  require(c, c[0].rank() == 1 && c[1].rank() == 1, "the operands must be vectors");
  const Exprs sizes{numel(c[0]), numel(c[1])};
  return along(operand(c, 0), 0, sizes) * along(operand(c, 1), 1, sizes);
}

Term weighted(C c, const Term& term, int factor_position) {
  return c.args[factor_position] == Arg(1) ? term : term * attribute(c, factor_position);
}

Term added_product(C c, std::string_view op) {
  const Term product = wide(c, 1).op(op, {wide(c, 2)});
  // A beta of zero leaves the addend out, so that a NaN in it does not spread.
  const Term addend = select(eq(attribute(c, 3), 0), 0, weighted(c, wide(c, 0), 3));
  return rounded(c, broadcast_to(addend, sizes_of(product)) + weighted(c, product, 4));
}

Term linear(C c) {
  require(c, c[1].rank() == 1 || c[1].rank() == 2, "the weight must be a vector or a matrix");
  const Term product = wide(c, 0).op("matmul", {wide(c, 1).op("t")});
  return rounded(c, c[2].is_none() ? product : product + broadcast_to(wide(c, 2), sizes_of(product)));
}

Term masked_scores(C c, const Term& scores) {
  const auto bias = [&](const Term& attends) {
    return as_tensor(select(attends, 0.0, -kInfinity), scores.dtype());
  };
  const Term mask = c[3];
  if (c.args[4].boolean()) {
    require(c, mask.is_none(), "a mask cannot be combined with is_causal");
    const Expr lead = index_symbol(scores.rank() - 1) - index_symbol(scores.rank() - 2);
    return scores + bias(iota(c.machine, lead, sizes_of(scores)) <= 0);
  }
  if (mask.is_none()) return scores;
  const Term spread = broadcast_to(mask, sizes_of(scores));
  if (mask.dtype() == DType::Bool) return scores + bias(spread);
  require(c, mask.dtype() == c[0].dtype() || mask.dtype() == DType::Float32, "the mask has the wrong dtype");
  return scores + as_tensor(spread, scores.dtype());
}

Term attention(C c) {
  require(c, c[0].rank() >= 2 && c[1].rank() >= 2 && c[2].rank() >= 2,
          "an operand has fewer than two dimensions");
  // A score that overflowed would turn its whole row into NaN, although the result is within range.
  const auto operand = [&](int position) { return as_tensor(wide(c, position), DType::Float64); };
  const Term query = operand(0);
  const Term scale = c[5].is_none() ? as_tensor(query.size(-1).op("sym_max", {1}), query.dtype()).op("rsqrt")
                                    : attribute(c, 5);
  const Term scores = masked_scores(c, query.op("matmul", {operand(1).op("transpose", {-1, -2})}) * scale);
  // A row that attends to nothing gives zeros.
  const Term unattended = eq(scores, -kInfinity).op("all", {-1, true});
  return rounded(c, select(unattended, 0, scores.op("softmax", {-1})).op("matmul", {operand(2)}));
}

}  // namespace

void add_product_rules(RuleTable& t) {
  t.add("mm", [](C c) { return matrix_product(c, 2); });
  t.add("bmm", [](C c) { return matrix_product(c, 3); });
  t.add("mv", [](C c) { return matmul_of_ranks(c, 2, 1); });
  t.add("dot", [](C c) { return matmul_of_ranks(c, 1, 1); });
  t.add("outer", outer);
  t.add("matmul", matmul);
  t.add("addmm", [](C c) { return added_product(c, "mm"); });
  t.add("baddbmm", [](C c) { return added_product(c, "bmm"); });
  t.add("addmv", [](C c) { return added_product(c, "mv"); });
  t.add("linear", linear);
  t.add("scaled_dot_product_attention", attention);
}

}  // namespace diverge::compile
