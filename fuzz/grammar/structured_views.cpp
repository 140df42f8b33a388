// Arguments for views and data movement, and subscripts.
#include <algorithm>
#include <numeric>

#include "fuzz/grammar/productions.h"

namespace diverge::grammar {
namespace {

Sizes permutation(Builder& g, int rank) {
  Sizes order(rank);
  std::iota(order.begin(), order.end(), 0);
  g.rng.shuffle(order);
  return order;
}

// A factor of the extent in every call; one if there is no other.
int64_t factor_of(Builder& g, const Extent& extent) {
  for (int64_t factor : g.rng.chance(0.5) ? Sizes{2, 3, 4} : Sizes{4, 3, 2}) {
    if (std::all_of(extent.begin(), extent.end(),
                    [&](int64_t size) { return size > 0 && size % factor == 0; }))
      return factor;
  }
  return 1;
}

Args regrouped_sizes(Builder& g, Ref x) {
  const int rank = g.rank(x);
  if (rank == 0) return Args(g.rng.below(3), Arg(1));
  if (g.rng.chance(0.25)) return g.rng.chance(0.5) ? Args{-1} : Args{factor_of(g, product(g.shape(x))), -1};
  const int dim = static_cast<int>(g.rng.below(rank));
  const bool merge = dim + 1 < rank && g.rng.chance(0.5);
  const bool reorder = !merge && rank > 1 && g.rng.chance(0.4);
  Args sizes;
  for (int i = 0; i < rank; ++i) {
    if (i == dim && !merge && !reorder) sizes.emplace_back(factor_of(g, g.extent(x, dim)));
    if (i != dim + 1 || !merge) sizes.push_back(i == dim ? Arg(-1) : g.size_of(x, i));
  }
  if (reorder || g.rng.chance(0.15)) g.rng.shuffle(sizes);
  return sizes;
}

Arg position_in(Builder& g, const Extent& extent) {
  const int64_t size = std::max<int64_t>(smallest(extent), 1);
  const Arg position = g.rng.chance(0.6) ? g.rng.pick<int64_t>({0, -1, std::min<int64_t>(1, size - 1)})
                                         : g.rng.between(-size, size - 1);
  return g.vary(position, {0, -1, g.rng.between(-size, size - 1)});
}

Slice draw_slice(Builder& g, Ref x, int dim) {
  const int64_t size = largest(g.extent(x, dim));
  const auto bound = [&]() -> Arg {
    if (g.style.has(Theme::Guards) && g.rng.chance(0.25))
      return g.rng.chance(0.5) ? g.symbolic_int() : g.op("sym_floordiv", {g.size_of(x, dim), 2});
    return g.rng.chance(0.15) ? g.rng.between(-size - 2, size + 2)
                              : g.rng.pick<int64_t>({1, 1, -1, 2, size / 2});
  };
  Args bounds(3);
  const int64_t form = g.rng.below(10);
  if (form < 4 || form == 7) bounds[0] = bound();
  if (form >= 4 && form < 8) bounds[1] = form == 7 ? Arg(-1) : bound();
  if (form >= 8 || g.rng.chance(0.15)) bounds[2] = g.rng.pick({2, 2, 3});
  return {bounds};
}

// Stays inside a dense tensor's own elements, or the draft refuses it.
Args strided_window(Builder& g, Ref x) {
  const int64_t count = smallest(product(g.shape(x)));
  Sizes sizes;
  Sizes strides;
  int64_t last = 0;
  for (int dims = g.rng.pick({1, 2, 2}); dims > 0; --dims) {
    strides.push_back(g.rng.pick({1, 1, 2, 3, 0, 4}));
    const int64_t room = std::max<int64_t>(count - 1 - last, 0);
    sizes.push_back(
        g.rng.between(1, std::min<int64_t>(strides.back() == 0 ? 3 : room / strides.back() + 1, 5)));
    last += (sizes.back() - 1) * strides.back();
  }
  return {sizes, strides,
          g.rng.chance(0.6) ? Arg() : Arg(g.rng.between(0, std::max<int64_t>(count - 1 - last, 0)))};
}

std::optional<Args> view_arguments(Builder& g, std::string_view name, Ref x) {
  const int rank = g.rank(x);
  const int64_t dim = g.dim(x);
  const Extent extent = g.extent(x, dim);
  if (name == "view" || name == "reshape") return Args{x, regrouped_sizes(g, x)};
  if (name == "permute") return Args{x, permutation(g, rank)};
  if (name == "unsqueeze") return Args{x, g.rng.between(-rank - 1, rank)};
  if (name == "unflatten")
    return Args{x, dim,
                g.rng.chance(0.5) ? Sizes{factor_of(g, extent), -1} : Sizes{-1, factor_of(g, extent)}};
  if (name == "select") return Args{x, dim, position_in(g, extent)};
  if (name == "transpose" || name == "movedim" || name == "diagonal") {
    const Sizes order = permutation(g, std::max(rank, 2));
    if (name != "diagonal") return Args{x, order[0], order[1]};
    return Args{x, g.rng.pick({0, 0, 1, -1, 2}), order[0], order[1]};
  }
  if (name == "slice") {
    const Slice slice = draw_slice(g, x, static_cast<int>(dim));
    return Args{x, dim, slice.bounds[0], slice.bounds[1],
                slice.bounds[2].is_none() ? Arg(1) : slice.bounds[2]};
  }
  if (name == "narrow") {
    const int64_t start = g.rng.below(smallest(extent) + 1);
    return Args{x, dim, start, g.rng.between(start < smallest(extent) ? 1 : 0, smallest(extent) - start)};
  }
  if (name == "split" && g.rng.chance(0.6))
    return Args{x, Args{1, g.op("sym_sub", {g.size_of(x, dim), 1})}, dim};
  if (name == "split") return Args{x, std::max<int64_t>(largest(extent) / g.rng.between(1, 3), 1), dim};
  if (name == "unbind" && largest(extent) > 4) return Args{kNothing};
  if (name == "as_strided") {
    const Args window = strided_window(g, x);
    return Args{x, window[0], window[1], window[2]};
  }
  if (name == "view_as_complex")
    return Args{
        g.tensor({.dtypes = {DType::Float32, DType::Float64}, .shape = Shape{g.any_extent(), fixed(2)}})};
  if (name == "view_dtype") {
    // Integers read as floats would be subnormals and NaNs, whose bits need not survive.
    const DType type = g.dtype(x);
    if (is_integer(type))
      return Args{x, g.rng.pick({DType::UInt8, DType::Int8, DType::Int16, DType::Int32, DType::Int64})};
    const int size = element_size(type);
    return Args{x, size == 1   ? DType::UInt8
                   : size == 2 ? DType::Int16
                   : size == 4 ? DType::Int32
                               : DType::Int64};
  }
  if (name != "expand" && name != "expand_as") return std::nullopt;
  Shape wider = g.shape(x);
  for (Extent& size : wider) size = size == fixed(1) ? g.any_extent() : size;
  if (wider == g.shape(x) && g.rng.chance(0.8)) wider.insert(wider.begin(), g.any_extent());
  if (name == "expand_as") return Args{x, g.tensor({.shape = wider})};
  Args sizes;
  for (int i = 0, added = static_cast<int>(wider.size()) - rank; i < wider.size(); ++i) {
    sizes.push_back(i >= added && wider[i] == g.extent(x, i - added) ? Arg(-1) : g.size_for(wider[i]));
  }
  return Args{x, sizes};
}

Args joined_tensors(Builder& g, Ref x, std::optional<int> free_dim) {
  Args parts = {x};
  for (int count = g.rng.pick({0, 1, 1, 1, 1, 2, 3}); count > 0; --count) {
    Want want{.dtypes = g.rng.chance(0.85) ? DTypeSet{g.dtype(x)} : kReals, .shape = g.shape(x)};
    if (free_dim && g.rng.chance(0.4))
      (*want.shape)[*free_dim] = g.rng.chance(0.7) ? g.any_extent() : fixed(g.rng.below(2));
    parts.emplace_back(g.rng.chance(g.info(x).unbacked ? 0.7 : 0.15) ? x : g.tensor(want));
  }
  g.rng.shuffle(parts);
  return parts;
}

std::optional<Args> movement_arguments(Builder& g, std::string_view name, Ref x) {
  const int rank = g.rank(x);
  const int64_t dim = g.dim(x);
  if (name == "stack") return Args{joined_tensors(g, x, std::nullopt), g.rng.between(-rank - 1, rank)};
  if (name == "cat")
    return Args{joined_tensors(g, x, rank == 0 ? std::nullopt : std::optional(wrap_dim(dim, rank))), dim};
  if (name == "roll") {
    const Arg shift = g.vary(g.rng.pick({1, 1, -1, 2, 0, 7}), {-2, 3});
    return Args{x, Args{shift}, g.rng.chance(0.8) ? Arg(Args{dim}) : Arg()};
  }
  if (name == "repeat") {
    Sizes repeats(rank + (g.rng.chance(0.2) ? 1 : 0));
    for (int64_t& count : repeats) count = g.rng.pick({1, 1, 1, 2, 2, 3});
    return Args{x, repeats};
  }
  if (name == "pixel_shuffle") {
    if (rank >= 3 && g.extent(x, -3)[0] % 4 == 0) return Args{x, 2};
    return Args{g.tensor({.shape = Shape{fixed(g.rng.pick({4, 8})), g.any_extent(), g.any_extent()}}), 2};
  }
  if (name != "pad") return std::nullopt;
  const bool constant = rank < 2 || !is_float(g.dtype(x)) || g.rng.chance(0.6);
  const int padded = constant ? static_cast<int>(g.rng.between(1, std::max(rank, 1)))
                              : std::max(rank - g.rng.pick({1, 2}), 1);
  Sizes pad(size_t{2} * padded);
  for (int64_t& amount : pad) amount = g.rng.pick({0, 0, 1, 1, 1, 2, -1});
  if (constant) return Args{x, pad, "constant"};
  return Args{x, pad, g.rng.pick({"reflect", "replicate", "circular"}), None{}};
}

}  // namespace

std::optional<Args> structured_view(Builder& g, const Op& op, Ref x) {
  if (op.family == Family::Movement) return movement_arguments(g, op.name, x);
  if (op.name == "as_strided_scatter") {
    const Args window = strided_window(g, x);
    Shape shape;
    for (int64_t size : window[0].integers()) shape.push_back(fixed(size));
    return Args{x, g.tensor({.dtypes = {g.dtype(x)}, .shape = shape}), window[0], window[1], window[2]};
  }
  return op.family == Family::View ? view_arguments(g, op.name, x) : std::nullopt;
}

Args draw_subscript(Builder& g, Ref x, bool advanced, bool for_write) {
  const int rank = g.rank(x);
  if (rank == 0) return {g.rng.chance(0.5) ? Arg(Ellipsis{}) : Arg()};
  // Reading through a mask makes an unbacked size.
  if (advanced && (for_write || g.style.has(Theme::Unbacked)) && g.rng.chance(0.3)) {
    return {g.rng.chance(0.6) ? g.mask_for(x) : g.tensor({.dtypes = kBool, .shape = Shape{g.extent(x, 0)}})};
  }
  const int chosen = static_cast<int>(g.rng.below(rank));
  const Extent count = g.rng.chance(0.5)
                           ? g.extent(x, chosen)
                           : fixed(std::min<int64_t>(g.rng.between(1, 3), smallest(g.extent(x, chosen))));
  Args subscript;
  for (int dim = 0; dim < rank && (dim <= chosen || g.rng.chance(0.4)); ++dim) {
    if (!for_write && g.rng.chance(0.06)) subscript.emplace_back();
    if (advanced && (dim == chosen || g.rng.chance(0.25))) {
      const bool distinct = for_write && dim == chosen;
      subscript.emplace_back(g.indices({count}, g.extent(x, dim), distinct ? std::optional(0) : std::nullopt,
                                       g.rng.chance(0.3)));
    } else if (dim != chosen && g.rng.chance(0.65)) {
      subscript.emplace_back(Slice{Args(3)});
    } else {
      subscript.push_back(g.rng.chance(0.35) ? position_in(g, g.extent(x, dim)) : Arg(draw_slice(g, x, dim)));
    }
  }
  return subscript;
}

}  // namespace diverge::grammar
