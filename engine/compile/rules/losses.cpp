// Rules for loss functions.
#include "engine/compile/rules/indices.h"

namespace diverge::compile {
namespace {

using C = const Call&;

Term reduced(C c, const Term& losses) {
  const std::string& reduction = c.args[2].text();
  return rounded(c, reduction == "none" ? losses : losses.op(reduction));
}

Term error(C c) { return wide(c, 0) - wide(c, 1); }

Term smooth_l1_loss(C c) {
  require(c, c[3] >= 0, "beta cannot be negative");
  const Term distance = error(c).op("abs");
  const Term beta = attribute(c, 3);
  return reduced(c, select(distance < beta, distance * distance * 0.5 / beta, distance - beta * 0.5));
}

Term binary_cross_entropy_with_logits(C c) {
  require_sizes(c, sizes_of(c[1]), sizes_of(c[0]), "the target");
  // The two terms cancel for a logit far below zero.
  const Term logits = as_tensor(operand(c, 0), DType::Float64);
  return reduced(c, (1 - as_tensor(operand(c, 1), DType::Float64)) * logits - logits.op("logsigmoid"));
}

int class_dim(C c) {
  require(c, c[0].rank() > 0, "the input cannot be 0-d");
  return c[0].rank() == 1 ? 0 : 1;
}

Term negative_log_likelihood(C c, const Term& log_probabilities) {
  const int dim = class_dim(c);
  Exprs batch = sizes_of(c[0]);
  const Expr classes = batch[dim];
  batch.erase(batch.begin() + dim);
  // One sample may have its target in a vector.
  require_sizes(c, sizes_of(c[1]), batch.empty() && c[1].rank() == 1 ? Exprs{1} : batch, "the target");
  const Term target = reshape(c[1], batch);
  const Term counts = ne(target, c[3]);
  require(c, eq(target, c[3]) | ((target >= 0) & (target < to_term(c.machine, classes))),
          "a target is out of bounds");

  Term weights = as_tensor(counts, log_probabilities.dtype());
  if (!c[2].is_none()) {
    require_sizes(c, sizes_of(c[2]), {classes}, "the weight");
    weights = select(counts, gather(wide(c, 2), {target}), 0);
  }
  const Term picked = gather(log_probabilities, positions_with(target.op("unsqueeze", {dim}), dim));
  const Term losses = select(counts, -picked.op("select", {dim, 0}) * weights, 0);
  const std::string& reduction = c.args[4].text();
  if (reduction == "none") return rounded(c, losses);
  return rounded(c, reduction == "sum" ? losses.op("sum") : losses.op("sum") / weights.op("sum"));
}

}  // namespace

void add_loss_rules(RuleTable& t) {
  t.add("mse_loss", [](C c) { return reduced(c, error(c).op("square")); }, ResultLayout::Pointwise);
  t.add("l1_loss", [](C c) { return reduced(c, error(c).op("abs")); }, ResultLayout::Pointwise);
  t.add("smooth_l1_loss", smooth_l1_loss, ResultLayout::Pointwise);
  t.add("binary_cross_entropy_with_logits", binary_cross_entropy_with_logits, ResultLayout::Pointwise);
  t.add("nll_loss", [](C c) { return negative_log_likelihood(c, wide(c, 0)); });
  t.add("cross_entropy",
        [](C c) { return negative_log_likelihood(c, wide(c, 0).op("log_softmax", {class_dim(c)})); });
}

}  // namespace diverge::compile
