// Scenarios in which the order of reads and writes matters, or whether two tensors share memory.
#include <utility>

#include "fuzz/grammar/productions.h"

namespace diverge::grammar {
namespace {

// Compilers treat a write to an input and a write to a temporary quite differently, so have both.
Ref target(Builder& g, int min_rank = 1) {
  const Ref x = g.tensor({.min_rank = min_rank, .writable = true});
  if (!g.info(x).is_parameter || g.rng.chance(0.65)) return x;
  return g.rng.chance(0.5) ? g.op("clone", {x}) : g.op("mul", {x, 2});
}

// An op that changes no value, so that a compiler may be tempted to return its operand.
Ref same_values(Builder& g, Ref x) {
  const Arg one = is_inexact(g.dtype(x)) && g.rng.chance(0.5) ? Arg(1.0) : Arg(1);
  switch (g.rng.below(16)) {
    case 0: return g.op(g.rng.pick({"mul", "div", "pow"}), {x, g.vary(one, {})});
    case 1: return g.op(g.rng.pick({"add", "sub"}), {x, 0});
    case 2: return g.op("add", {x, g.op("zeros_like", {x})});
    case 3: return g.op("mul", {g.op("ones_like", {x}), x});
    case 4: return g.op("cat", {Args{x}, g.dim(x)});
    case 5: return g.op("pad", {x, Sizes{0, 0}});
    case 6: return g.op("repeat", {x, Sizes(g.rank(x), 1)});
    case 7: return g.op("to", {x, g.dtype(x), true});
    case 8:
      return g.op(
          "to", {g.op("to", {x, promote(g.dtype(x), is_inexact(g.dtype(x)) ? DType::Float64 : DType::Int64)}),
                 g.dtype(x)});
    case 9: return g.op("roll", {x, Sizes{0}, Args{g.dim(x)}});
    case 10: return g.op(g.rng.pick({"sum", "amax"}), {g.op("unsqueeze", {x, 0}), 0});
    case 11: return g.op("slice_scatter", {g.op("zeros_like", {x}), x, g.dim(x)});
    case 12:
      return g.op(is_integer(g.dtype(x)) ? g.rng.pick({"floor", "ceil", "round", "trunc"}) : "conj_physical",
                  {x});
    case 13: {
      const int64_t dim = g.dim(x);
      const std::vector<Ref> pieces = g.op_all("chunk", {x, 2, dim});
      return g.op("cat", {pieces.empty() ? Args{x} : Args(pieces.begin(), pieces.end()), dim});
    }
    default: return g.op("clone", {x});
  }
}

// A new tensor of the same shape, each element of which comes from elsewhere in `x`.
Ref rearranged(Builder& g, Ref x) {
  const int64_t dim = g.dim(x);
  switch (g.rng.below(9)) {
    case 0:
    case 1: return g.op("flip", {x, Args{dim}});
    case 2: return g.op("roll", {x, Sizes{g.rng.pick({1, -1, 2})}, Args{dim}});
    case 3: return g.op("index_select", {x, dim, g.indices({g.extent(x, dim)}, g.extent(x, dim))});
    case 4: return g.op(g.rng.pick({"sum", "amax"}), {x, dim, true});
    case 5: return g.op("clone", {g.op("narrow", {x, dim, 0, 1})});
    case 6: return g.op("cat", {Args{g.op("slice", {x, dim, 1}), g.op("slice", {x, dim, None{}, 1})}, dim});
    default: {
      const Ref turned = g.op("transpose", {x, 0, -1});
      const Ref copy = g.rng.chance(0.5) ? g.op(g.rng.pick({"clone", "contiguous", "neg"}), {turned})
                                         : g.op("mul", {turned, g.rng.pick({1, 2})});
      return g.shape(copy) == g.shape(x) ? copy : g.op("reshape", {copy, g.sizes_of(x)});
    }
  }
}

void assign(Builder& g, Ref x) {
  const Args subscript = draw_subscript(g, x, g.rng.chance(0.45), true);
  const Ref old = g.op("getitem", {x, subscript});
  if (old == kNothing) return;
  const bool masked = g.info(old).unbacked && !g.info(x).unbacked;
  if (g.rng.chance(0.3) && (!masked || g.style.has(Theme::Unbacked))) {
    // x[i] += v, as Python runs it.
    if (call_in_place(g, g.rng.pick({"add", "mul", "sub"}), old) != kNothing)
      g.write("setitem", {x, subscript, old});
    return;
  }
  const Want want{.dtypes = {g.dtype(x)}, .shape = g.shape(old)};
  g.draft.forget(old);
  g.write("setitem",
          {x, subscript, masked || g.rng.chance(0.35) ? g.scalar_for(g.dtype(x)) : Arg(g.tensor(want))});
}

}  // namespace

void write_through_view(Builder& g) {
  const Ref x = target(g);
  const Ref written = draw_view(g, x);
  const Ref read = g.rng.chance(0.6) ? draw_view(g, x) : x;
  if (g.rng.chance(0.4)) consume(g, read);
  if (!write_to(g, written)) return;
  if (g.rng.chance(0.3)) write_to(g, read);
  if (g.rng.chance(0.3) || consume(g, read) == kNothing) g.outputs.emplace_back(read);
}

void copy_then_change_source(Builder& g) {
  const Ref x = target(g);
  const Ref source = g.rng.chance(0.35) ? draw_view(g, x) : x;
  const Ref copy = g.rng.chance(0.6) ? same_values(g, source) : consume(g, source);
  if (copy == kNothing) return;
  if (g.rng.chance(0.35)) write_to(g, g.rng.chance(0.3) ? draw_view(g, copy) : copy);
  if (g.rng.chance(0.35)) {
    assign(g, x);
  } else {
    write_to(g, x);
  }
  if (g.rng.chance(0.5))
    g.outputs.emplace_back(g.rng.chance(0.5) ? draw_view(g, copy) : g.op("add", {copy, source}));
}

void update_from_own_permutation(Builder& g) {
  const Ref whole = target(g);
  if (g.rng.chance(0.3)) assign(g, whole);
  if (g.rng.chance(0.3)) write_to(g, whole);
  const Ref x = g.rng.chance(0.25) ? draw_view(g, whole) : whole;
  const int64_t dim = g.dim(x);
  if (g.rng.chance(0.25)) {
    // A shift by one, through a copy.
    const Ref low = g.op("slice", {x, dim, None{}, -1});
    const Ref high = g.op("slice", {x, dim, 1});
    const bool up = g.rng.chance(0.6);
    g.write(g.rng.pick({"copy", "add"}), {up ? high : low, same_values(g, up ? low : high)});
  } else if (const Ref moved = rearranged(g, x); g.rng.chance(0.3)) {
    const Ref index = g.indices({g.extent(x, 0)}, g.extent(x, 0), 0);
    g.rng.chance(0.5) ? g.write("setitem", {x, Args{index}, moved})
                      : g.write(g.rng.pick({"index_add", "index_copy"}), {x, 0, index, moved});
  } else {
    g.write(g.rng.pick({"add", "sub", "mul", "copy", "copy"}), {x, moved});
  }
  if (!g.info(whole).is_parameter) g.outputs.emplace_back(whole);
}

void assign_subscript(Builder& g) {
  const Ref x = target(g);
  for (int count = g.rng.pick({1, 1, 2}); count > 0; --count) assign(g, x);
}

void return_nearly_an_input(Builder& g) {
  const Ref x = g.tensor();
  const Ref source = g.rng.chance(0.3) ? draw_view(g, x) : x;
  const Ref copy = same_values(g, source);
  g.outputs.emplace_back(g.rng.chance(0.3) ? draw_view(g, copy) : copy);
  if (g.rng.chance(0.3)) g.outputs.emplace_back(g.rng.chance(0.5) ? source : same_values(g, source));
}

// The functional form of a write, whose operand is still needed afterwards or is overwritten by it.
void scatter_back(Builder& g) {
  const Ref x = target(g);
  const Ref updated =
      call_op(g,
              g.rng.pick({"slice_scatter", "select_scatter", "diagonal_scatter", "as_strided_scatter",
                          "index_put", "scatter", "index_add", "index_copy"}),
              x);
  if (updated == kNothing) return;
  if (g.rng.chance(0.4)) consume(g, x);
  if (g.rng.chance(0.5)) g.write("copy", {x, g.rng.chance(0.7) ? updated : g.like(x)});
  g.outputs.emplace_back(g.rng.chance(0.5) ? updated : consume(g, updated));
}

// Backward has to see the state as it was when the forward used it.
void change_state_after_use(Builder& g) {
  const Ref x = g.tensor({.dtypes = g.style.has(Theme::Grad) ? kFloats : kAllTypes});
  const Ref state = g.new_tensor(g.dtype(x), g.shape(x), Domain::Any, true);
  const Ref derived = call_op(g, g.rng.pick({"add", "mul", "sigmoid", "clone", "neg", "abs"}),
                              g.rng.chance(0.2) ? g.op("flip", {state, Args{0}}) : state);
  g.op(g.rng.pick({"mul", "mul", "add", "maximum"}), {x, derived});
  write_to(g, g.rng.chance(0.2) ? draw_view(g, state) : state);
}

// Two arguments that are one tensor, overlap, or only share a base, and a write to either.
void write_to_shared_input(Builder& g) {
  const double shared_storage = std::exchange(g.style.shared_storage, 1);
  const DType type = g.any_dtype(kReals);
  const Shape shape = g.any_shape(1, 3);
  Ref written = g.new_tensor(type, shape);
  Ref read = g.new_tensor(type, shape);
  g.style.shared_storage = shared_storage;
  if (written == kNothing || read == kNothing) return;
  if (g.rng.chance(0.5)) std::swap(written, read);
  if (g.rng.chance(0.3)) consume(g, read);
  write_to(g, g.rng.chance(0.3) ? draw_view(g, written) : written);
  if (g.rng.chance(0.3)) write_to(g, read);
  g.outputs.emplace_back(g.rng.chance(0.3) ? draw_view(g, read) : consume(g, read));
}

void swap_through_temporary(Builder& g) {
  Ref a = target(g);
  Ref b = kNothing;
  if (g.rng.chance(0.5)) {
    const int64_t dim = g.dim(a);
    b = g.op("select", {a, dim, -1});
    g.outputs.emplace_back(std::exchange(a, g.op("select", {a, dim, 0})));
  } else {
    b = g.tensor({.dtypes = {g.dtype(a)}, .shape = g.shape(a), .writable = true});
  }
  const Ref saved = same_values(g, a);
  g.write("copy", {a, b});
  g.write(g.rng.pick({"copy", "copy", "add"}), {b, saved});
}

}  // namespace diverge::grammar
