// Arguments for the indexing, creation and network ops whose parameters depend on one another.
#include <algorithm>

#include "fuzz/grammar/productions.h"

namespace diverge::grammar {
namespace {

Ref of_shape(Builder& g, Ref like, const Shape& shape) {
  return g.tensor({.dtypes = {g.dtype(like)}, .shape = shape});
}

// The shape of what a view op would give, without leaving that view in the program.
std::optional<Shape> shape_of_view(Builder& g, std::string_view op, const Args& args) {
  const Ref view = g.op(op, args);
  if (view == kNothing) return std::nullopt;
  Shape shape = g.shape(view);
  g.draft.forget(view);
  return shape;
}

// select_scatter, slice_scatter and diagonal_scatter take the arguments of their view.
Args scatter_into_view(Builder& g, std::string_view view, Ref x) {
  Args args = with_defaults(op_named(view), *structured_view(g, op_named(view), x));
  const std::optional<Shape> shape = shape_of_view(g, view, args);
  args.insert(args.begin() + 1, shape ? of_shape(g, x, *shape) : kNothing);
  return args;
}

Args index_tensors(Builder& g, Ref x, bool distinct) {
  const int first = static_cast<int>(g.rng.below(g.rank(x)));
  const Extent count =
      g.rng.chance(0.5) ? g.extent(x, first) : fixed(std::min<int64_t>(2, smallest(g.extent(x, first))));
  Args indices(first);
  indices.emplace_back(
      g.indices({count}, g.extent(x, first), distinct ? std::optional(0) : std::nullopt, g.rng.chance(0.3)));
  for (int dim = first + 1; dim < g.rank(x) && g.rng.chance(0.35); ++dim) {
    indices.push_back(dim + 1 < g.rank(x) && g.rng.chance(0.3) ? Arg()
                                                               : Arg(g.indices({count}, g.extent(x, dim))));
  }
  return indices;
}

Args index_put(Builder& g, Ref x) {
  const bool accumulate = g.rng.chance(0.4);
  if (g.rng.chance(0.2)) return {x, Args{g.mask_for(x)}, of_shape(g, x, {}), accumulate};
  Args indices = index_tensors(g, x, !accumulate);
  // PyTorch's index_put takes no None; a subscript assignment spells that case.
  if (std::any_of(indices.begin(), indices.end(), [](const Arg& index) { return index.is_none(); })) {
    indices = {g.indices({fixed(std::min<int64_t>(2, smallest(g.extent(x, 0))))}, g.extent(x, 0), 0)};
  }
  const std::optional<Shape> shape = shape_of_view(g, "index", {x, indices});
  return {x, indices, of_shape(g, x, shape && g.rng.chance(0.75) ? *shape : Shape{}), accumulate};
}

std::optional<Args> along_dim(Builder& g, std::string_view name, Ref x) {
  const int64_t dim = g.dim(x);
  const int axis = wrap_dim(dim, g.rank(x));
  const Extent bound = g.extent(x, dim);
  const bool distinct = name == "scatter" || name == "index_copy";
  const Extent count = g.rng.chance(0.5) ? bound
                       : distinct
                           ? fixed(g.rng.between(std::min<int64_t>(1, smallest(bound)), smallest(bound)))
                           : g.any_extent();
  Shape shape = g.shape(x);
  shape[axis] = count;
  if (name.starts_with("index_")) {
    const Ref index = g.indices({count}, bound, distinct ? std::optional(0) : std::nullopt);
    return name == "index_select" || name == "index_fill" ? Args{x, dim, index}
                                                          : Args{x, dim, index, of_shape(g, x, shape)};
  }
  // The index may be smaller than the tensor in the other dimensions, and the source larger than the index.
  const Shape source = shape;
  for (int other = 0; other < g.rank(x); ++other) {
    if (other != axis && smallest(shape[other]) > 1 && g.rng.chance(0.15)) shape[other] = fixed(1);
  }
  const Ref index = g.indices(shape, bound, distinct ? std::optional(axis) : std::nullopt);
  if (name == "gather") return Args{x, dim, index};
  if (name == "scatter" && g.rng.chance(0.3)) return Args{x, dim, index, g.scalar_for(g.dtype(x))};
  return Args{x, dim, index, of_shape(g, x, g.rng.chance(0.5) ? source : shape)};
}

std::optional<Args> creation(Builder& g, std::string_view name, Ref x) {
  if (name == "eye") return Args{g.size_for(g.any_extent()), g.size_for(g.any_extent())};
  if (name == "linspace")
    return Args{g.literal_for(DType::Int64), g.scalar_for(DType::Float32), g.size_for(g.any_extent())};
  if (name == "arange") {
    const Arg size = g.size_of(x, g.dim(x));
    if (g.rng.chance(0.6)) return Args{0, size, 1};
    return g.rng.chance(0.5) ? Args{g.rng.between(-5, 1), size, g.rng.pick<Arg>({1, 2, 3, 0.5})}
                             : Args{size, g.rng.between(-4, 0), g.rng.pick({-1, -2})};
  }
  if (name.ends_with("_like")) return std::nullopt;
  const Args sizes = g.rng.chance(0.7) ? g.sizes_of(x) : g.sizes_for(g.any_shape());
  return name.starts_with("new_") ? Args{x, sizes} : Args{Arg(sizes)};
}

std::optional<Args> network(Builder& g, std::string_view name, Ref x) {
  const auto optional = [&](const Shape& shape) {
    return g.rng.chance(0.4) ? Arg() : Arg(of_shape(g, x, shape));
  };
  if (name == "glu") {
    for (int dim = g.rank(x) - 1; dim >= 0; --dim) {
      if (g.extent(x, dim)[0] % 2 == 0) return Args{x, dim};
    }
    return Args{of_shape(g, x, {g.any_extent(), fixed(4)}), -1};
  }
  if (name == "layer_norm" && g.rank(x) > 0) {
    const int first = g.rank(x) - (g.rank(x) > 1 && g.rng.chance(0.25) ? 2 : 1);
    const Shape shape(g.shape(x).begin() + first, g.shape(x).end());
    return Args{x, g.sizes_for(shape), optional(shape), optional(shape)};
  }
  if (g.rank(x) < 2) return std::nullopt;
  const Shape channels = {g.extent(x, 1)};
  if (name == "batch_norm") {
    if (g.rng.chance(0.5)) return Args{x, None{}, None{}, optional(channels), optional(channels), true};
    const Ref variance = g.new_tensor(g.dtype(x), channels, Domain::Positive);
    return Args{x,    g.new_tensor(g.dtype(x), channels), variance, optional(channels), optional(channels),
                false};
  }
  if (name == "nll_loss" || name == "cross_entropy")
    return Args{x, g.indices({g.extent(x, 0)}, channels[0]), optional(channels)};
  if ((name == "conv1d" || name == "conv2d") && is_fixed(channels[0]) && g.rng.chance(0.3)) {
    Shape kernel = {channels[0], fixed(1), fixed(g.rng.between(1, 2))};  // depthwise
    if (name == "conv2d") kernel.push_back(fixed(g.rng.between(1, 2)));
    return Args{x, of_shape(g, x, kernel), optional(channels), 1, g.rng.below(2), 1, channels[0][0]};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Args> structured_indexing(Builder& g, const Op& op, Ref x) {
  const std::string_view name = op.name;
  if (name == "masked_select") return Args{x, g.mask_for(x)};
  if (name == "repeat_interleave") {
    const int64_t dim = g.dim(x);
    return Args{
        x, g.rng.chance(0.4) ? g.vary(g.rng.between(1, 3), {}) : Arg(g.indices({g.extent(x, dim)}, fixed(3))),
        dim};
  }
  if (op.family != Family::Indexing) return std::nullopt;
  if (g.rank(x) == 0) return Args(op.params.size(), kNothing);
  if (name == "take") return Args{x, g.indices(g.any_shape(0, 2), product(g.shape(x)), std::nullopt, true)};
  if (name == "index") return Args{x, index_tensors(g, x, false)};
  if (name == "index_put") return index_put(g, x);
  if (name == "embedding") return Args{g.indices(g.any_shape(1, 2), g.extent(x, 0)), x};
  if (name == "one_hot") return Args{g.indices(g.any_shape(0, 2), g.extent(x, 0)), g.size_of(x, 0)};
  if (name == "masked_scatter") return Args{x, g.mask_for(x), g.like(x)};
  if (name.ends_with("_scatter")) return scatter_into_view(g, name.substr(0, name.find('_')), x);
  return along_dim(g, name, x);
}

std::optional<Args> structured_other(Builder& g, const Op& op, Ref x) {
  if (op.family == Family::Creation) return creation(g, op.name, x);
  if (op.family == Family::Network) return network(g, op.name, x);
  if (op.name == "clamp" && g.rng.chance(0.7)) {
    const auto bound = [&] { return g.rng.chance(0.2) ? Arg() : g.scalar_for(g.dtype(x)); };
    return Args{x, bound(), bound()};
  }
  if (op.name == "bucketize") {
    // Boundaries have to be sorted.
    const Ref boundaries = g.new_input([&](Call& call, int /*index*/) {
      return call.emit("tensor", {Args{4}, g.dtype(x), Args{0, 1, 1, 3}});
    });
    return Args{x, boundaries};
  }
  if ((op.name == "clone" || op.name == "contiguous") && g.rank(x) != 4)
    return Args{x, g.rng.chance(0.8) ? *op.params[1].fallback : "contiguous_format"};
  return std::nullopt;
}

}  // namespace diverge::grammar
