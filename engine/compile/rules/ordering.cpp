// Rules for ops that depend on the order of the elements along a dimension: scans, and sorts, which are
// library calls.
#include "engine/compile/rules/indices.h"
#include "engine/compile/rules/notation.h"

namespace diverge::compile {
namespace {

using C = const Call&;

Term running(C c, Combiner combiner, const Term& tensor) {
  const int dim = dim_of(c, 1);
  return tensor.rank() == 0 ? tensor : scan(combiner, tensor, dim);
}

// Of equal elements the last one counts, and so does the last NaN.
Results running_extreme(C c, Combiner combiner) {
  const Term extremes = running(c, combiner, c[0]);
  const Term position =
      iota(c.machine, c[0].rank() == 0 ? Expr(0) : index_symbol(dim_of(c, 1)), sizes_of(c[0]));
  const Term chosen = running(c, Combiner::Max, select(eq(c[0], extremes) | is_nan(c[0]), position, 0));
  // Zeros of either sign are equal, so the values have to be the chosen elements.
  return {c[0].rank() == 0 ? extremes : gather(c[0], positions_with(chosen, dim_of(c, 1))), chosen};
}

Term diff(C c) {
  require(c, c[0].rank() > 0, "the input cannot be 0-d");
  const int dim = dim_of(c, 1);
  Exprs sizes = sizes_of(c[0]);
  sizes[dim] = max(sizes[dim] - 1, 0);
  Exprs next = identity_index(c[0].rank());
  next[dim] = next[dim] + 1;
  return map(c[0].dtype() == DType::Bool ? ScalarOp::Xor : ScalarOp::Sub,
             {reindex(c[0], next, sizes), reindex(c[0], identity_index(c[0].rank()), sizes)});
}

Terms sort(C c) {
  const Exprs sizes = sizes_of(c[0]);
  return library(c.machine, "sort", {c[0], dim_of(c, 1), c[2], c[3]},
                 {{c[0].dtype(), sizes}, {DType::Int64, sizes}});
}

Terms topk(C c) {
  const int dim = dim_of(c, 2);
  const Expr count = c.integer(1);
  require(c, ge(count, 0) && le(count, size_of(c[0], dim)), "k is out of range");
  Exprs sizes = sizes_of(c[0]);
  if (!sizes.empty()) sizes[dim] = count;
  return library(c.machine, "topk", c.args, {{c[0].dtype(), sizes}, {DType::Int64, sizes}});
}

Terms bucketize(C c) {
  require(c, c[1].rank() == 1, "the boundaries must be a vector");
  return library(c.machine, "bucketize", c.args, {{DType::Int64, sizes_of(c[0])}});
}

}  // namespace

void add_ordering_rules(RuleTable& t) {
  t.add("cumsum", [](C c) { return running(c, Combiner::Sum, operand(c, 0)); });
  t.add("cumprod", [](C c) { return running(c, Combiner::Prod, operand(c, 0)); });
  t.add("logcumsumexp", [](C c) { return running(c, Combiner::LogAddExp, c[0]); });
  t.add("cummax", [](C c) { return running_extreme(c, Combiner::Max); });
  t.add("cummin", [](C c) { return running_extreme(c, Combiner::Min); });
  t.add("diff", diff);
  t.add("sort", sort, ResultLayout::Preserve);
  t.add("argsort", [](C c) { return sort(c)[1]; }, ResultLayout::Preserve);
  t.add("topk", topk);
  t.add("bucketize", bucketize);
}

}  // namespace diverge::compile
