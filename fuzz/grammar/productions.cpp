#include "fuzz/grammar/productions.h"

namespace diverge::grammar {
namespace {

void any_op(Builder& g) { call_op(g, *g.rng.pick(g.style.ops)); }

void subscript(Builder& g) {
  const Ref x = g.tensor({.min_rank = 1});
  g.op("getitem", {x, draw_subscript(g, x, g.rng.chance(0.4), false)});
}

void graph_break(Builder& g) {
  if (g.draft.node_count() > 0) g.op("graph_break", {});
}

struct Production {
  void (*apply)(Builder&);
  Theme theme;
  double weight;
};

constexpr Production kProductions[] = {
    {any_op, Theme::Always, 40},
    {subscript, Theme::Always, 3},
    {fused_pattern, Theme::Always, 4},
    {reduce_permuted, Theme::Always, 2},
    {return_nearly_an_input, Theme::Always, 0.7},
    {graph_break, Theme::Always, 0.3},

    {fold_constants, Theme::Numerics, 6},
    {index_arithmetic, Theme::Numerics, 6},
    {convert_dtypes, Theme::Numerics, 5},
    {narrow_chain, Theme::Numerics, 5},
    {algebraic_identity, Theme::Numerics, 4},

    {write_through_view, Theme::Mutation, 11},
    {update_from_own_permutation, Theme::Mutation, 9},
    {assign_subscript, Theme::Mutation, 9},
    {copy_then_change_source, Theme::Mutation, 7},
    {scatter_back, Theme::Mutation, 5},
    {change_state_after_use, Theme::Mutation, 5},
    {write_to_shared_input, Theme::Mutation, 4},
    {swap_through_temporary, Theme::Mutation, 3},

    {size_arithmetic, Theme::Guards, 12},
    {branch_on_sizes, Theme::Guards, 6},
    {float_argument, Theme::Guards, 5},
    {ask_about_memory, Theme::Guards, 4},

    {unbacked_size, Theme::Unbacked, 22},
    {unbacked_scalar, Theme::Unbacked, 12},
    {zero_gradient, Theme::ZeroTensors, 25},
    {custom_op, Theme::CustomOps, 25},
    {change_state_after_use, Theme::Grad, 3},
    {corner_call, Theme::Corners, 5000},
};

// The weight of foreign calls beside those above, in the programs that have any.
constexpr double kForeignWeight = 30;
constexpr double kForeignShare = 0.25;

}  // namespace

void grow(Builder& g, int statements) {
  std::vector<void (*)(Builder&)> productions;
  std::vector<double> weights;
  for (const Production& production : kProductions) {
    const bool plain = production.apply == any_op;
    if (plain ? g.style.ops.empty() : !g.style.has(production.theme) || g.style.only_listed_ops) continue;
    productions.push_back(production.apply);
    weights.push_back(production.weight * g.rng.pick({0.2, 1.0, 1.0, 3.0}));
  }
  if (!g.options.foreign.empty() &&
      (g.style.only_listed_ops ||
       g.rng.chance(preloaded_count(g.options) > 0 ? 2 * kForeignShare : kForeignShare))) {
    productions.push_back(foreign_call);
    weights.push_back(kForeignWeight);
  }
  const int goal = g.draft.node_count() + statements;
  for (int attempts = 4 * statements + 8; attempts > 0 && g.draft.node_count() < goal; --attempts)
    productions[g.rng.weighted(weights)](g);
}

Ref draw_view(Builder& g, Ref x) {
  Ref view = x;
  for (int steps = g.rng.pick({1, 1, 2}), attempts = 4; steps > 0 && attempts > 0; --attempts) {
    const Ref next =
        g.rng.chance(0.4)
            ? g.op("getitem", {view, draw_subscript(g, view, false, false)})
            : call_op(g,
                      g.rng.pick({"view", "reshape", "flatten", "transpose", "transpose", "permute", "select",
                                  "narrow", "diagonal", "unsqueeze", "split", "chunk", "unbind", "unfold",
                                  "as_strided", "view_dtype", "detach", "unflatten", "squeeze"}),
                      view);
    if (next == kNothing) continue;
    view = next;
    --steps;
  }
  return view;
}

DType any_real_type(Builder& g) {
  return g.rng.chance(0.5) ? g.any_dtype(kReals) : kDTypes[g.rng.below(kDTypes.size() - 2)];
}

Ref consume(Builder& g, Ref x) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Op& op = g.rng.chance(0.6) && !g.style.ops.empty()
                       ? *g.rng.pick(g.style.ops)
                       : op_named(g.rng.pick(
                             {"add", "mul", "sub", "sum", "cat", "clone", "where", "amax", "cumsum", "neg"}));
    if (const Ref result = call_op(g, op, x); result != kNothing) return result;
  }
  return kNothing;
}

bool write_to(Builder& g, Ref x) {
  for (int attempt = 0; attempt < 3; ++attempt) {
    std::string_view op = g.rng.pick({"add",       "add",         "mul",       "sub",        "copy",
                                      "copy",      "fill",        "zero",      "neg",        "masked_fill",
                                      "index_put", "index_put",   "index_add", "index_fill", "index_copy",
                                      "scatter",   "scatter_add", "clamp",     "cumsum",     "tril"});
    if (const Op* other = g.style.ops.empty() ? nullptr : g.rng.pick(g.style.ops);
        other != nullptr && other->has_in_place && g.rng.chance(0.3))
      op = other->name;
    if (call_in_place(g, op, x) != kNothing) return true;
  }
  return false;
}

}  // namespace diverge::grammar
