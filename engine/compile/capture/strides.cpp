#include "engine/compile/capture/strides.h"

#include <algorithm>
#include <numeric>

#include "engine/compile/compiled_function.h"

namespace diverge::compile {
namespace {

using symbolic::Symbol;
using symbolic::SymbolKind;

bool surely_equal(ShapeEnv& env, const Expr& a, const Expr& b) {
  if (a == b) return true;
  return !(a.is_constant() && b.is_constant()) && env.decide_or_false(eq(a, b));
}

bool surely_equal(ShapeEnv& env, const Exprs& a, const Exprs& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](const Expr& x, const Expr& y) { return surely_equal(env, x, y); });
}

bool is_empty(ShapeEnv& env, const Exprs& sizes) {
  return std::any_of(sizes.begin(), sizes.end(),
                     [&](const Expr& size) { return surely_equal(env, size, 0); });
}

// For ordering dimensions, where either answer gives a correct layout: unbacked sizes count as large.
bool seems_greater(ShapeEnv& env, const Expr& a, const Expr& b) {
  if (a.is_constant() && b.is_constant()) return a.constant() > b.constant();
  if (const std::optional<bool> decided = env.try_decide(gt(a, b))) return *decided;
  const auto large = [](Symbol symbol) -> std::optional<Expr> {
    return symbol.kind == SymbolKind::Unbacked ? std::optional(Expr(1009)) : std::nullopt;
  };
  return env.decide(gt(substitute(a, large), substitute(b, large)));
}

std::vector<int> row_major_order(size_t rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Dense dense_in_order(ShapeEnv& env, const Exprs& sizes, std::vector<int> order) {
  Exprs strides(sizes.size());
  Expr stride = 1;
  for (size_t position = order.size(); position-- > 0;) {
    const int dim = order[position];
    strides[dim] = stride;
    if (position > 0 && !surely_equal(env, sizes[dim], 0)) stride = stride * sizes[dim];
  }
  return {std::move(order), std::move(strides)};
}

bool fills_in_order(ShapeEnv& env, const Geometry& tensor, const std::vector<int>& order) {
  Expr expected = 1;
  for (size_t position = order.size(); position-- > 0;) {
    const int dim = order[position];
    if (tensor.strides[dim] != expected && !surely_equal(env, tensor.sizes[dim], 1) &&
        !surely_equal(env, tensor.strides[dim], expected)) {
      return false;
    }
    if (position > 0) expected = expected * tensor.sizes[dim];
  }
  return true;
}

// Positive if dimension `a` belongs outside `b`, negative if inside, and zero if no operand has a view on it.
int compare_dims(ShapeEnv& env, const Exprs& sizes, const std::vector<Exprs>& operand_strides, int a, int b) {
  for (const Exprs& strides : operand_strides) {
    if (surely_equal(env, strides[a], 0) || surely_equal(env, strides[b], 0)) continue;
    if (seems_greater(env, strides[a], strides[b])) return 1;
    if (seems_greater(env, strides[b], strides[a])) return -1;
    if (seems_greater(env, sizes[a], sizes[b])) return 1;
  }
  return 0;
}

// TensorIterator's order. Its comparison is not transitive, so the sort has to be this insertion sort.
Dense following(ShapeEnv& env, const Exprs& sizes, const std::vector<Geometry>& operands) {
  const int rank = static_cast<int>(sizes.size());
  std::vector<Exprs> operand_strides;
  for (const Geometry& operand : operands) {
    if (operand.rank() > rank) continue;
    Exprs& strides = operand_strides.emplace_back(rank);
    for (int own = 0, dim = rank - operand.rank(); dim < rank; ++own, ++dim) {
      const bool stretched = surely_equal(env, operand.sizes[own], 1) && !surely_equal(env, sizes[dim], 1);
      if (!stretched) strides[dim] = operand.strides[own];
    }
  }
  std::vector<int> order = row_major_order(rank);
  for (int next = rank - 2; next >= 0; --next) {
    for (int moving = next, inner = next + 1; inner < rank; ++inner) {
      const int comparison = compare_dims(env, sizes, operand_strides, order[inner], order[moving]);
      if (comparison < 0) break;
      if (comparison == 0) continue;
      std::swap(order[inner], order[moving]);
      moving = inner;
    }
  }
  return dense_in_order(env, sizes, std::move(order));
}

// Nothing if no strides give these sizes. `doubts` gains each equality that was taken to be false for want of
// the value of an unbacked size.
std::optional<Exprs> reshaped_strides(ShapeEnv& env, const Geometry& tensor, const Exprs& sizes,
                                      std::vector<Cond>& doubts) {
  if (tensor.rank() == 0 || is_empty(env, tensor.sizes)) {
    return surely_equal(env, sizes, tensor.sizes) ? tensor.strides : contiguous_layout(env, sizes).strides;
  }
  const auto equal = [&](const Expr& a, const Expr& b) {
    if (a == b) return true;
    const std::optional<bool> decided = env.try_decide(eq(a, b));
    if (!decided) doubts.push_back(eq(a, b));
    return decided.value_or(false);
  };
  // Old dimensions merge into runs of evenly spaced elements, and each run has to split into whole new ones.
  Exprs strides(sizes.size());
  int unassigned = static_cast<int>(sizes.size());
  for (int dim = tensor.rank() - 1; dim >= 0;) {
    const Expr spacing = tensor.strides[dim];
    Expr run = tensor.sizes[dim--];
    while (dim >= 0 && (tensor.strides[dim] == run * spacing || equal(tensor.sizes[dim], 1) ||
                        equal(tensor.strides[dim], run * spacing))) {
      run = run * tensor.sizes[dim--];
    }
    Expr covered = 1;
    // The last run takes all that is left, since the numbers of elements are known to be equal.
    while (unassigned > 0 &&
           (dim < 0 || !equal(covered, run) || surely_equal(env, sizes[unassigned - 1], 1))) {
      strides[--unassigned] = covered * spacing;
      covered = covered * sizes[unassigned];
    }
    if (dim >= 0 && !equal(covered, run)) return std::nullopt;
  }
  return strides;
}

std::optional<Geometry> reshaped(ShapeEnv& env, const Op& op, const Geometry& tensor, const Exprs& sizes) {
  std::vector<Cond> doubts;
  if (std::optional<Exprs> strides = reshaped_strides(env, tensor, sizes, doubts)) {
    return Geometry{sizes, std::move(*strides), tensor.offset};
  }
  if (op.aliasing == Aliasing::MaybeView) {
    for (const Cond& doubt : doubts)
      env.presume(!doubt, "reshape was presumed to copy, for an unbacked size");
    return std::nullopt;
  }
  if (!doubts.empty() || product(tensor.sizes).contains(SymbolKind::Unbacked)) {
    throw Declined("{}: whether the strides allow this view depends on an unbacked size", op.name);
  }
  throw InvalidProgram("{}: the strides allow no view of these sizes", op.name);
}

// `index` is linear in the index symbols.
Geometry reindexed(const Geometry& tensor, const Exprs& index, const Exprs& sizes) {
  Geometry view{sizes, Exprs(sizes.size()), tensor.offset};
  const Exprs origin(sizes.size());
  for (size_t dim = 0; dim < index.size(); ++dim) {
    const Expr start = at(index[dim], origin);
    view.offset = view.offset + start * tensor.strides[dim];
    for (Symbol symbol : symbols_of(index[dim])) {
      if (symbol.kind != SymbolKind::Index) continue;
      Exprs unit = origin;
      unit[symbol.id] = 1;
      view.strides[symbol.id] =
          view.strides[symbol.id] + (at(index[dim], unit) - start) * tensor.strides[dim];
    }
  }
  return view;
}

// A new dimension of size 1 gets the stride that would step over everything inside it.
void stride_new_dims(ShapeEnv& env, Geometry& view, const Exprs& index, int limit) {
  for (int dim = limit - 1; dim >= 0; --dim) {
    if (std::count(index.begin(), index.end(), index_symbol(dim)) > 0) continue;
    if (!surely_equal(env, view.sizes[dim], 1)) continue;
    view.strides[dim] = dim + 1 < view.rank() ? view.sizes[dim + 1] * view.strides[dim + 1] : 1;
  }
}

// The last dimension makes up for the change in the size of an element.
Geometry reinterpreted(ShapeEnv& env, Geometry tensor, int from, int to) {
  if (from == to) return tensor;
  env.check(eq(tensor.strides.back(), 1), "a view in another dtype needs a last stride of 1");
  const auto rescale = [&](Expr& count) {
    env.check(eq(mod(count * from, to), 0), "a view in another dtype needs strides of whole elements");
    count = exact_div(count * from, to);
  };
  rescale(tensor.sizes.back());
  rescale(tensor.offset);
  std::for_each(tensor.strides.begin(), tensor.strides.end() - 1, rescale);
  return tensor;
}

}  // namespace

Dense contiguous_layout(ShapeEnv& env, const Exprs& sizes) {
  return dense_in_order(env, sizes, row_major_order(sizes.size()));
}

Dense channels_last_layout(const Exprs& sizes) {
  if (sizes.size() != 4) throw InvalidProgram("channels_last needs a tensor with four dimensions");
  return {{0, 2, 3, 1}, {sizes[1] * sizes[2] * sizes[3], 1, sizes[1] * sizes[3], sizes[1]}};
}

Dense pointwise_layout(ShapeEnv& env, const Exprs& sizes, const std::vector<Geometry>& operands) {
  const bool plain =
      sizes.size() < 2 || std::all_of(
                              operands.begin(), operands.end(),
                              [&](const auto& operand) {
                                return surely_equal(env, operand.sizes, sizes) && is_contiguous(env, operand);
                              });
  return plain ? contiguous_layout(env, sizes) : following(env, sizes, operands);
}

Dense preserved_layout(ShapeEnv& env, const Geometry& tensor) {
  if (is_contiguous(env, tensor)) return {row_major_order(tensor.rank()), tensor.strides};
  Dense dense = following(env, tensor.sizes, {tensor});
  if (fills_in_order(env, tensor, dense.order)) dense.strides = tensor.strides;
  return dense;
}

bool is_contiguous(ShapeEnv& env, const Geometry& tensor) {
  return fills_in_order(env, tensor, row_major_order(tensor.rank())) || is_empty(env, tensor.sizes);
}

bool has_format(ShapeEnv& env, const Geometry& tensor, bool channels_last) {
  if (!channels_last && is_contiguous(env, tensor)) return true;
  const Exprs strides =
      (channels_last ? channels_last_layout(tensor.sizes) : contiguous_layout(env, tensor.sizes)).strides;
  Cond agrees(true);
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    agrees = agrees && (eq(tensor.sizes[dim], 1) || eq(tensor.strides[dim], strides[dim]));
  }
  if (const std::optional<bool> decided = env.try_decide(agrees)) return *decided;
  env.presume(!agrees || eq(product(tensor.sizes), 0),
              "contiguous was presumed to copy, for an unbacked size");
  return false;
}

std::optional<Geometry> view_geometry(ShapeEnv& env, const Graph& graph, const Op& op,
                                      const Instruction& view, const Geometry& operand) {
  const TensorType& result = graph.type(view.results[0]);
  if (view.is<prim::Reshape>()) return reshaped(env, op, operand, result.sizes);
  if (const auto* reindex = view.as<prim::Reindex>()) {
    Geometry geometry = reindexed(operand, reindex->index, result.sizes);
    if (op.name == "unsqueeze") stride_new_dims(env, geometry, reindex->index, geometry.rank());
    if (op.name.starts_with("expand") && operand.rank() > 0) {
      stride_new_dims(env, geometry, reindex->index, geometry.rank() - operand.rank());
    }
    if (op.name == "unfold" && operand.rank() == 0) geometry.strides = {1};
    return geometry;
  }
  const auto* map = view.as<prim::Map>();
  if (map != nullptr && map->op != ScalarOp::Real && map->op != ScalarOp::Imag) return std::nullopt;

  // The parts of a complex number are a last dimension, which is there only on the real side.
  Geometry geometry = operand;
  if (map != nullptr || result.rank() > operand.rank()) {
    geometry.sizes.emplace_back(1);
    geometry.strides.emplace_back(1);
  }
  geometry = reinterpreted(env, std::move(geometry), element_size(graph.type(view.operands[0]).dtype),
                           element_size(result.dtype));
  if (map != nullptr && map->op == ScalarOp::Imag) geometry.offset = geometry.offset + 1;
  geometry.sizes = result.sizes;
  geometry.strides.resize(result.rank());
  return geometry;
}

}  // namespace diverge::compile
