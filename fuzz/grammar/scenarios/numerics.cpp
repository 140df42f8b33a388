// Scenarios for what a compiler computes ahead of time, simplifies, or computes in another type or order.
#include <utility>

#include "fuzz/grammar/productions.h"

namespace diverge::grammar {
namespace {

// Keeps `x` where the op is refused, so that a chain goes on.
Ref or_else(Ref result, Ref x) { return result == kNothing ? x : result; }

// An op whose result shows whether its operand was wrapped, rounded or widened properly.
Ref expose(Builder& g, Ref x) {
  switch (g.rng.below(6)) {
    case 0: return g.op("to", {x, any_real_type(g)});
    case 1:
      return g.op(g.rng.pick({"lt", "gt", "eq", "div", "floor_divide", "remainder", "bitwise_right_shift",
                              "clamp_min"}),
                  {x, g.literal_for(g.dtype(x))});
    case 2: return call_op(g, g.rng.pick({"sum", "cumsum", "amax", "argmax", "prod", "any"}), x);
    case 3: return consume(g, call_op(g, g.rng.pick({"cat", "pad", "stack"}), x));
    default: return consume(g, x);
  }
}

}  // namespace

void fold_constants(Builder& g) {
  const Ref x = g.tensor({.dtypes = kReals});
  const DType type = g.rng.chance(0.5) ? g.dtype(x) : any_real_type(g);
  const Arg value = g.scalar_for(g.rng.chance(0.8) ? type : DType::Float32);
  Ref constant = kNothing;
  switch (g.rng.below(5)) {
    case 0: constant = g.op("full", {Args{}, value, type}); break;
    case 1: constant = g.op("full_like", {x, value, type}); break;
    case 2: constant = g.op(g.rng.pick({"zeros_like", "ones_like"}), {x, type}); break;
    case 3: constant = g.op("tensor", {Args{2}, type, Args{g.literal_for(type), g.literal_for(type)}}); break;
    default: constant = g.op("full", {g.sizes_of(x), value, type});
  }
  if (constant == kNothing) return;
  for (int count = g.rng.pick({0, 1, 1, 2}); count > 0; --count) {
    const std::string_view op =
        g.rng.pick({"add", "mul", "sub", "div", "pow", "remainder", "floor_divide", "bitwise_xor"});
    constant = or_else(g.rng.chance(0.5) ? g.op(op, {constant, g.literal_for(type)}) : expose(g, constant),
                       constant);
  }
  const std::string_view op = g.rng.pick(
      {"add", "mul", "mul", "sub", "div", "maximum", "pow", "eq", "lt", "bitwise_and", "logical_or"});
  g.rng.chance(0.5) ? g.op(op, {x, constant}) : g.op(op, {constant, x});
}

// A compiler turns arithmetic on arange into arithmetic on its loop indices, which have other semantics.
void index_arithmetic(Builder& g) {
  const Ref x = g.tensor({.dtypes = kNumbers, .min_rank = 1});
  const Arg size = g.size_of(x, -1);
  const Arg type = g.rng.chance(0.5) ? Arg() : Arg(g.any_dtype(kNumbers));
  Ref index = g.rng.chance(0.8) ? g.op("arange", {0, size, 1, type}) : g.op("arange", {size, 0, -1, type});
  if (index == kNothing) return;
  for (int count = g.rng.pick({1, 2, 3, 4}); count > 0; --count) {
    const Arg number = g.style.has(Theme::Guards) && g.rng.chance(0.3)
                           ? Arg(g.symbolic_int())
                           : Arg(g.rng.pick({1, 2, 2, 3, 3, 4, 5, -1, -2, -3, 50, 100}));
    Ref next = kNothing;
    switch (g.rng.below(8)) {
      case 0: next = g.op(g.rng.pick({"neg", "abs", "square"}), {index}); break;
      case 1: next = g.op("div", {index, number, g.rng.pick<Arg>({"trunc", "floor", None{}})}); break;
      case 2: next = g.op("to", {index, any_real_type(g)}); break;
      case 3:
        next = g.op("where", {g.op(g.rng.pick({"lt", "ge", "eq"}), {index, number}), index,
                              g.literal_for(DType::Int64)});
        break;
      default:
        next = g.op(g.rng.pick({"add", "sub", "sub", "rsub", "mul", "mul", "remainder", "fmod",
                                "floor_divide", "clamp_min", "clamp_max"}),
                    {index, number});
    }
    index = or_else(next, index);
  }
  if (g.rng.chance(0.4) && g.op("getitem", {x, Args{Ellipsis{}, index}}) != kNothing) return;
  g.rng.chance(0.5) ? g.op(g.rng.pick({"add", "mul", "lt"}), {x, index}) : expose(g, index);
}

void convert_dtypes(Builder& g) {
  Ref x = g.tensor({.dtypes = kReals});
  if (x == kNothing) return;
  const DType original = g.dtype(x);
  for (int count = g.rng.pick({1, 2}); count > 0; --count) x = or_else(g.op("to", {x, any_real_type(g)}), x);
  g.rng.chance(0.4) ? g.op("to", {x, original}) : expose(g, x);
}

// C++ computes on narrow integers and bools as int, and wraps only where it is told to.
void narrow_chain(Builder& g) {
  const double special_values = std::exchange(g.style.special_values, 0.7);
  Ref x = g.tensor({.dtypes = {g.rng.pick(
                        {DType::UInt8, DType::UInt8, DType::Int8, DType::Int8, DType::Int16, DType::Bool})}});
  for (int count = g.rng.pick({1, 2, 2, 3}); count > 0 && x != kNothing; --count) {
    x = or_else(
        call_op(g,
                g.rng.pick({"neg", "abs", "add", "sub", "mul", "square", "bitwise_not", "bitwise_left_shift",
                            "pow", "floor_divide", "remainder", "sign", "relu", "rsub", "maximum", "diff"}),
                x),
        x);
  }
  g.style.special_values = special_values;
  if (x != kNothing) expose(g, x);
}

// Identities of the reals, which NaN, infinity, wrapping or type promotion break.
void algebraic_identity(Builder& g) {
  const Ref x = g.tensor({.dtypes = kReals});
  const Arg c = g.literal_for(g.dtype(x));
  Ref result = kNothing;
  switch (g.rng.below(7)) {
    case 0:
      result = g.op(g.rng.pick({"sub", "div", "eq", "ne", "ge", "remainder", "bitwise_xor", "floor_divide"}),
                    {x, x});
      break;
    case 1:
      result = g.op(g.rng.pick({"mul", "pow", "add", "div"}),
                    {x, g.rng.pick<Arg>({0, 0.0, 1, 1.0, -1, true, false})});
      break;
    case 2: {
      // The quotient is exact, so a step function of it has only one right answer.
      const Arg divisor = g.rng.pick({3, 5, 7, 10, 41, 49});
      const Ref multiple = g.op("mul", {x, divisor});
      result = g.rng.chance(0.5)
                   ? g.op("div", {multiple, divisor, g.rng.pick({"floor", "trunc"})})
                   : g.op(g.rng.pick({"floor_divide", "remainder", "fmod"}), {multiple, divisor});
      break;
    }
    case 3: result = g.op("sub", {g.op("add", {x, c}), c}); break;
    case 4: {
      const std::string_view op =
          g.rng.pick({"neg", "reciprocal", "logical_not", "bitwise_not", "abs", "sign"});
      result = g.op(op, {g.op(op, {x})});
      break;
    }
    case 5:
      result = g.op(g.rng.pick({"ge", "lt", "clamp_min"}),
                    {g.op(g.rng.pick({"abs", "square", "relu", "exp"}), {x}), 0});
      break;
    default: result = g.op("pow", {c, x});
  }
  if (result != kNothing && g.rng.chance(0.5)) consume(g, result);
}

// Loop order follows the strides, while an index or a scan has to follow the dimensions.
void reduce_permuted(Builder& g) {
  const double odd_layout = std::exchange(g.style.odd_layout, 0.8);
  Ref x = g.rng.chance(0.6) ? g.new_tensor(g.any_dtype(kNumbers), g.any_shape(g.rng.pick({2, 3, 4})))
                            : call_op(g, "permute", g.tensor({.dtypes = kNumbers, .min_rank = 2}));
  g.style.odd_layout = odd_layout;
  if (x == kNothing) return;
  if (g.rng.chance(0.6))
    x = or_else(g.rng.chance(0.6)
                    ? g.op(g.rng.pick({"sum", "mean", "amax"}), {x, g.dim(x), g.rng.chance(0.3)})
                    : consume(g, x),
                x);
  call_op(g,
          g.rng.pick({"argmax", "argmin", "argmax", "argmin", "max", "min", "sum", "var", "cumsum", "cummax",
                      "softmax", "prod", "sort", "logsumexp"}),
          x);
}

}  // namespace diverge::grammar
