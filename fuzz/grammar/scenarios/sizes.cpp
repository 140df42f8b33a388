// Scenarios for what a compiler assumes about sizes and scalars: guards, unbacked symbols and zero tensors.
#include <algorithm>
#include <map>
#include <utility>

#include "fuzz/grammar/productions.h"

namespace diverge::grammar {
namespace {

Ref integer_expression(Builder& g, Ref start, int depth) {
  // No size is negative, and most rules of arithmetic go by the sign.
  Ref value = depth > 0 && g.rng.chance(0.2) ? g.op("sym_neg", {start}) : start;
  for (; depth > 0; --depth) {
    const Arg other =
        g.rng.chance(0.25) ? Arg(g.symbolic_int()) : Arg(g.rng.pick({1, 2, 2, 3, 3, 4, 5, 8, -1, -2, -3}));
    Ref next = kNothing;
    if (g.rng.chance(0.15)) {
      next = g.op(g.rng.pick({"sym_neg", "sym_neg", "sym_abs"}), {value});
    } else if (g.rng.chance(0.15)) {
      if (g.rng.chance(0.15)) value = g.op("sym_int", {g.op("sym_float", {value})});
      const Ref real = g.rng.chance(0.7) ? g.op("sym_truediv", {value, other})
                                         : g.op("sym_mul", {value, g.rng.pick({0.5, 1.5, -0.25, 2.5})});
      next = g.op(g.rng.pick({"sym_int", "sym_floor", "sym_ceil", "sym_round"}), {real});
    } else if (g.rng.chance(0.06)) {
      next = g.rng.chance(0.6) ? g.op("sym_pow", {value, 2}) : g.op("sym_int", {g.op("sym_sqrt", {value})});
    } else {
      const std::string_view op = g.rng.pick({"sym_add", "sym_sub", "sym_sub", "sym_mul", "sym_floordiv",
                                              "sym_floordiv", "sym_mod", "sym_mod", "sym_min", "sym_max"});
      next = g.rng.chance(0.8) ? g.op(op, {value, other}) : g.op(op, {other, value});
    }
    if (next != kNothing) value = next;
  }
  return value;
}

// A comparison that comes out differently between calls where it can.
Ref condition_on(Builder& g, Ref value) {
  if (value == kNothing) return kNothing;
  const int64_t threshold =
      g.rng.chance(0.25) ? 0 : g.draft.integer(value)[g.rng.below(g.draft.call_count())];
  return g.op(g.rng.pick({"sym_eq", "sym_ne", "sym_lt", "sym_le", "sym_gt", "sym_ge"}),
              {value, g.rng.chance(0.85) ? Arg(threshold) : Arg(g.symbolic_int())});
}

void use_integer(Builder& g, Ref n) {
  if (n == kNothing) return;
  const Ref x = g.tensor({.dtypes = kNumbers, .min_rank = 1});
  const int64_t dim = g.dim(x);
  const bool is_size = smallest(g.draft.integer(n)) >= 0 && largest(g.draft.integer(n)) <= 64;
  switch (g.rng.below(is_size ? 12 : 7)) {
    case 0:
    case 1:
      g.op(g.rng.pick({"add", "mul", "rsub", "lt", "remainder", "floor_divide", "clamp_min", "div"}), {x, n});
      break;
    case 2: g.op("full_like", {x, n}); break;
    case 3:
      consume(g, g.rng.chance(0.5) ? g.op("slice", {x, dim, n}) : g.op("slice", {x, dim, None{}, n}));
      break;
    case 4:
      g.rng.chance(0.5) ? g.op("roll", {x, Args{n}, Args{dim}}) : g.op(g.rng.pick({"tril", "triu"}), {x, n});
      break;
    case 5: g.op("mul", {x, g.op("sym_truediv", {n, g.rng.pick({2, 3, 4})})}); break;
    case 6: g.outputs.emplace_back(g.rng.chance(0.5) ? n : g.op("select", {x, dim, n})); break;
    case 7:
      consume(g, g.op("arange", {g.rng.chance(0.7) ? Arg(0) : Arg(g.op("sym_floordiv", {n, 2})), n}));
      break;
    case 8: consume(g, g.op("new_full", {x, Args{n, 2}, g.scalar_for(g.dtype(x))})); break;
    case 9: consume(g, g.op("pad", {x, g.rng.chance(0.5) ? Args{0, n} : Args{n, 1}})); break;
    case 10: consume(g, g.op("expand", {g.op("unsqueeze", {g.op("flatten", {x}), 0}), Args{n, -1}})); break;
    default: consume(g, g.rng.chance(0.5) ? g.op("narrow", {x, dim, 0, n}) : g.op("topk", {x, n, dim}));
  }
}

// One statement that gives a tensor of the rank and dtype of `x`.
Block branch_arm(Builder& g, Ref x, int salt) {
  const Ref result = g.draft.new_value();
  const auto arm = [&](std::string_view name, Args args) {
    const Op& op = op_named(name);
    return Block{{Node{.op = &op, .args = with_defaults(op, std::move(args)), .results = {result}}},
                 {result}};
  };
  switch (g.rng.below(6)) {
    case 0: return {{}, {x}};
    case 1: return arm("cat", {Args{x, x}, g.dim(x)});
    case 2: return arm("slice", {x, g.dim(x), 1});
    default: return arm(g.rng.pick({"add", "mul"}), {x, 2 + salt});
  }
}

// Ones, of which each call has none, one or many.
Ref sparse_input(Builder& g, DType dtype, const Shape& shape) {
  const int64_t usual = g.rng.pick({-1, 0, 1, 1, 2, 2});
  return g.new_input([&](Call& call, int index) {
    const Args sizes = g.setup_sizes(call, index, shape);
    const int64_t count = g.rng.chance(0.7) ? usual : g.rng.between(0, 2);
    if (count == 2) return call.emit("integers", {sizes, dtype, 0, 2, g.data_seed()});
    if (count != 1) return call.emit(count == 0 ? "zeros" : "ones", {sizes, dtype});
    const Arg first = call.emit("eq", {call.emit("arange", {0, product(shape)[index]}), 0});
    return call.emit("clone", {call.emit("reshape", {call.emit("to", {first, dtype}), sizes})});
  });
}

Ref make_unbacked(Builder& g) {
  const Ref x = g.tensor({.dtypes = kReals, .min_rank = 1, .max_rank = 3});
  if (x == kNothing) return kNothing;
  const auto mask = [&](const Shape& shape) {
    return shape == g.shape(x) && g.rng.chance(0.4) ? g.mask_for(x) : sparse_input(g, DType::Bool, shape);
  };
  switch (g.rng.below(7)) {
    case 0: return g.op("nonzero", {mask(g.shape(x))});
    case 1:
      return g.op("unique", {g.rng.chance(0.5) ? x : sparse_input(g, g.any_dtype(kNumbers), g.shape(x))});
    case 2: return g.op("masked_select", {x, mask(g.shape(x))});
    case 3: return g.op("getitem", {x, Args{mask(g.shape(x))}});
    case 4: return g.op("getitem", {x, Args{mask({g.extent(x, 0)})}});
    case 5: return g.op("repeat_interleave", {x, sparse_input(g, DType::Int64, {g.extent(x, 0)}), 0});
    default:
      return g.op("index_select", {x, 0, g.op("select", {g.op("nonzero", {mask({g.extent(x, 0)})}), 1, 0})});
  }
}

// Tells the compiler something that is true in every call.
void check_bounds(Builder& g, Ref n) {
  if (n == kNothing) return;
  const Extent values = g.draft.integer(n);
  if (g.rng.chance(0.7))
    g.op("check", {g.op("sym_ge", {n, std::min<int64_t>(smallest(values), g.rng.pick({0, 1, 2}))})});
  if (g.rng.chance(0.4)) g.op("check", {g.op("sym_le", {n, largest(values) + g.rng.below(2)})});
  if (is_fixed(values) && g.rng.chance(0.1)) g.op("check", {g.op("sym_eq", {n, values[0]})});
}

// In a random order, family by family: each relates sizes by a rule of its own, however few ops it has.
std::vector<std::string_view> ops_of_two_tensors(Rng& rng) {
  std::map<Family, std::vector<std::string_view>> families;
  for (const Op& op : catalog()) {
    const bool needs_more = op.params.size() > 2 && !op.params[2].fallback;
    if (op.is_tensor_op() && op.has(Form::Functional) && op.params.size() > 1 &&
        op.params[1].kind == ParamKind::Tensor && !needs_more)
      families[op.family].push_back(op.name);
  }
  std::vector<Family> order;
  for (const auto& [family, members] : families) order.push_back(family);
  rng.shuffle(order);
  std::vector<std::string_view> names;
  for (const Family family : order) {
    rng.shuffle(families[family]);
    names.insert(names.end(), families[family].begin(), families[family].end());
  }
  return names;
}

}  // namespace

void size_arithmetic(Builder& g) {
  use_integer(g, integer_expression(g, g.symbolic_int(), g.rng.pick({1, 2, 2, 3, 4})));
}

void branch_on_sizes(Builder& g) {
  const Ref value = integer_expression(g, g.symbolic_int(), g.rng.pick({0, 1, 2, 3}));
  Ref condition = condition_on(g, value);
  if (g.rng.chance(0.2))
    condition = g.op(g.rng.pick({"sym_and", "sym_or"}), {condition, condition_on(g, g.symbolic_int())});
  if (g.rng.chance(0.1)) condition = g.op("sym_not", {condition});
  const Ref x = g.tensor({.dtypes = kNumbers, .min_rank = 1});
  if (x == kNothing || g.info(condition).unbacked) return;
  g.draft.add({.kind = NodeKind::Region,
               .args = {condition},
               .results = {kNothing},
               .region = branch_region(),
               .blocks = {branch_arm(g, x, 0), branch_arm(g, x, 1)}});
}

// One Python float, with another value in each call, as an operand and as an attribute.
void float_argument(Builder& g) {
  const double first = g.rng.pick({0.25, 0.5, 1.0, 0.1});
  const Ref k = g.new_input(
      [&](Call& /*call*/, int index) { return Arg(first + index * g.rng.pick({0.5, 0.75, 1.0})); });
  Ref x = g.tensor({.dtypes = g.rng.chance(0.85) ? kFloats : kNumbers, .min_rank = 1});
  if (g.rng.chance(0.7)) x = g.op(g.rng.pick({"mul", "add", "div", "sub", "gt"}), {x, k});
  const Ref derived = g.rng.chance(0.5) ? k
                                        : g.op(g.rng.pick({"sym_add", "sym_mul", "sym_truediv",
                                                           "sym_floordiv", "sym_mod", "sym_pow", "sym_max"}),
                                               {k, g.rng.pick<Arg>({0.5, 2, 2.0})});
  // Any op that takes a float will do; the catalog says which.
  for (int attempt = 0; attempt < 60 && x != kNothing; ++attempt) {
    const Op& op = catalog()[g.rng.below(static_cast<int64_t>(catalog().size()))];
    const size_t slot = g.rng.below(static_cast<int64_t>(std::max<size_t>(op.params.size(), 1)));
    if (!op.is_tensor_op() || slot == 0) continue;
    const ParamKind kind = op.params[slot].kind;
    if (kind != ParamKind::Float && kind != ParamKind::Scalar &&
        (kind != ParamKind::Operand || g.rng.chance(0.7)))
      continue;
    if (call_with_argument(g, op, x, slot, derived) != kNothing) return;
  }
}

// What a function can learn about where an input lies in memory, all of which needs a guard.
void ask_about_memory(Builder& g) {
  const double odd_layout = std::exchange(g.style.odd_layout, 1);
  const Ref view = g.new_tensor(g.any_dtype(g.style.subclass ? kFloats : kAllTypes), g.any_shape(1, 3));
  g.style.odd_layout = odd_layout;
  const Op& question = op_named(g.rng.pick({"base", "stride", "storage_offset"}));
  const Ref answer = g.op(question.name, question.params.size() > 1 ? Args{view, g.dim(view)} : Args{view});
  if (answer != kNothing) g.info(answer).is_tensor ? void(consume(g, answer)) : use_integer(g, answer);
}

void unbacked_size(Builder& g) {
  Ref u = make_unbacked(g);
  if (u == kNothing) return;
  if (g.rng.chance(0.3)) check_bounds(g, g.op("size", {u, 0}));
  if (!is_float(g.dtype(u)) && g.rng.chance(0.4)) u = g.op("to", {u, g.any_dtype(kFloats)});
  switch (g.rng.below(6)) {
    case 0: use_integer(g, integer_expression(g, g.op("size", {u, 0}), g.rng.pick({0, 1}))); break;
    case 1: {
      // Any op of two tensors, of which the other shares a dimension: as the same symbol, or as its value.
      const int64_t dim = g.dim(u);
      const bool as_value = g.rng.chance(0.5) && is_fixed(g.extent(u, dim));
      Args sizes = {as_value ? Arg(g.extent(u, dim)[0]) : Arg(g.op("size", {u, dim})), g.rng.between(1, 7)};
      g.rng.shuffle(sizes);
      const Ref other = g.op("full", {sizes, 2, g.dtype(u)});
      for (const std::string_view name : ops_of_two_tensors(g.rng)) {
        if (g.op(name, g.rng.chance(0.5) ? Args{u, other} : Args{other, u}) != kNothing) break;
      }
      break;
    }
    default:
      for (int count = g.rng.pick({1, 2}); count > 0 && u != kNothing; --count) u = consume(g, u);
  }
}

void unbacked_scalar(Builder& g) {
  if (g.rng.chance(0.35)) {
    const Ref x = g.tensor({.dtypes = kReals});
    const Ref value = g.op(
        "item", {g.rank(x) == 0 || g.rng.chance(0.5) ? g.new_tensor(g.dtype(x), {}) : g.op("amax", {x})});
    const Op& op = op_named(g.rng.pick({"add", "mul", "fill", "masked_fill", "clamp_min", "full_like",
                                        "index_fill", "fill_diagonal", "where", "pow"}));
    if (x != kNothing)
      call_with_argument(g, op, x, op.params.size() - (op.params.back().fallback ? 2 : 1), value);
    return;
  }
  const int64_t low = g.rng.pick({0, 0, 1, 2, -3});
  const Ref source = g.rng.chance(0.7) ? g.new_input([&](Call& call, int /*index*/) {
    return call.emit("tensor", {Args{}, DType::Int64, Args{g.rng.between(low, 5)}});
  })
                                       : g.op("sum", {g.mask_for(g.tensor({.dtypes = kReals}))});
  const Ref n = g.op("item", {source});
  check_bounds(g, n);
  use_integer(g, integer_expression(g, n, g.rng.pick({0, 0, 1, 2})));
}

// The gradient of a step function is zero, which then flows back through whatever came before.
void zero_gradient(Builder& g) {
  g.style.themes.set(static_cast<int>(Theme::Grad));
  Ref x = g.tensor({.dtypes = kFloats, .min_rank = 1});
  if (!g.draft.requires_grad(x)) x = g.new_tensor(g.any_dtype(kFloats), g.any_shape(1));
  const Ref before = g.rng.chance(0.7) ? draw_view(g, x) : consume(g, x);
  const Ref steps = g.op(g.rng.pick({"sgn", "sign", "floor", "ceil", "round", "trunc"}), {before});
  if (g.rng.chance(0.4)) g.op(g.rng.pick({"mul", "add"}), {steps, before});
}

}  // namespace diverge::grammar
