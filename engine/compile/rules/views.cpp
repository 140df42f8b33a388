// The values of views. Each result is the operand itself or one primitive applied to it, from which
// capture/strides.h works out the strides.
#include <algorithm>
#include <numeric>

#include "engine/compile/rules/builder.h"
#include "engine/compile/rules/notation.h"
#include "engine/core/error.h"

namespace diverge::compile {
namespace {

// A guard keeps later expressions simple; without one, both arms are kept.
Expr choose(Machine& machine, const Cond& condition, const Expr& if_true, const Expr& if_false) {
  const std::optional<bool> decided = env(machine).try_decide(condition);
  return decided ? (*decided ? if_true : if_false) : select(condition, if_true, if_false);
}

Expr smaller(Machine& machine, const Expr& a, const Expr& b) {
  const std::optional<bool> decided = env(machine).try_decide(le(a, b));
  return decided ? (*decided ? a : b) : min(a, b);
}

Expr larger(Machine& machine, const Expr& a, const Expr& b) {
  const std::optional<bool> decided = env(machine).try_decide(ge(a, b));
  return decided ? (*decided ? a : b) : max(a, b);
}

// Beyond any size, but far from overflowing.
Expr clamped_if_constant(const Expr& value) {
  constexpr int64_t kLimit = int64_t{1} << 31;
  return value.is_constant() ? Expr(std::clamp(value.constant(), -kLimit, kLimit)) : value;
}

// For ops that do not take a 0-d tensor.
int proper_dim(const Call& c, int position) {
  if (c[0].rank() == 0) throw InvalidProgram("{} needs a tensor with at least one dimension", c.op.name);
  return dim_of(c, position);
}

Term permuted(const Term& tensor, const std::vector<int>& order) {
  const Exprs own = sizes_of(tensor);
  Exprs sizes;
  Exprs index(own.size());
  for (int dim = 0; dim < own.size(); ++dim) {
    sizes.push_back(own[order[dim]]);
    index[order[dim]] = index_symbol(dim);
  }
  return reindex(tensor, std::move(index), std::move(sizes));
}

Term transposed(const Term& tensor, int a, int b) {
  std::vector<int> order = dim_range(0, tensor.rank());
  if (a != b) std::swap(order[a], order[b]);
  return permuted(tensor, order);
}

Term sliced(const Term& tensor, int dim, const Expr& start, const Expr& length, const Expr& step = 1) {
  Exprs sizes = sizes_of(tensor);
  Exprs index = identity_index(tensor.rank());
  sizes[dim] = length;
  index[dim] = start + step * index[dim];
  return reindex(tensor, std::move(index), std::move(sizes));
}

Term selected(const Term& tensor, int dim, const Expr& position) {
  Exprs sizes = sizes_of(tensor);
  Exprs index = identity_index(tensor.rank() - 1);
  sizes.erase(sizes.begin() + dim);
  index.insert(index.begin() + dim, position);
  return reindex(tensor, std::move(index), std::move(sizes));
}

// `sizes` with its -1 worked out, so that they hold `count` elements.
Exprs inferred(const Call& c, Exprs sizes, const Expr& count) {
  const std::string message = fmt::format("{}: the sizes do not match the number of elements", c.op.name);
  Expr* unknown = nullptr;
  Expr known = 1;
  for (Expr& size : sizes) {
    if (env(c.machine).decide_or_false(eq(size, -1))) {
      if (unknown != nullptr) throw InvalidProgram("{}: only one size can be inferred", c.op.name);
      unknown = &size;
      continue;
    }
    if (!size.is_constant() && size.contains(symbolic::SymbolKind::Unbacked)) {
      env(c.machine).presume(ne(size, -1), "a size that was computed from data was presumed not to be -1");
    }
    require(c.machine, ge(size, 0), message);
    known = known * size;
  }
  if (unknown == nullptr) {
    require(c.machine, eq(known, count), message);
    return sizes;
  }
  require(c.machine, gt(known, 0), message);
  require(c.machine, eq(mod(count, known), 0), message);
  *unknown = env(c.machine).simplify(exact_div(count, known));
  return sizes;
}

Results reshape_rule(const Call& c) {
  return reshape(c[0], inferred(c, c.integers(1), product(sizes_of(c[0]))));
}

Results flatten_rule(const Call& c) {
  const int first = dim_of(c, 1);
  const int last = dim_of(c, 2);
  if (first > last) throw InvalidProgram("flatten: start_dim comes after end_dim");
  if (c[0].rank() == 0) return reshape(c[0], {1});
  if (first == last) return c[0];
  Exprs sizes = sizes_of(c[0]);
  sizes[first] = product(std::span(sizes).subspan(first, last - first + 1));
  sizes.erase(sizes.begin() + first + 1, sizes.begin() + last + 1);
  return reshape(c[0], std::move(sizes));
}

Results unflatten_rule(const Call& c) {
  const int dim = proper_dim(c, 1);
  Exprs sizes = sizes_of(c[0]);
  if (c.list(2).empty()) throw InvalidProgram("unflatten: sizes must not be empty");
  const Exprs parts = inferred(c, c.integers(2), sizes[dim]);
  sizes.insert(sizes.erase(sizes.begin() + dim), parts.begin(), parts.end());
  return reshape(c[0], std::move(sizes));
}

Results squeeze_rule(const Call& c) {
  const int only = c[1].is_none() ? -1 : dim_of(c, 1);
  const Exprs own = sizes_of(c[0]);
  ShapeEnv& shapes = env(c.machine);
  Exprs sizes;
  Exprs index;
  for (int dim = 0; dim < own.size(); ++dim) {
    const bool candidate = only < 0 || dim == only;
    if (candidate && shapes.decide_or_false(eq(own[dim], 1))) {
      index.emplace_back(0);
      continue;
    }
    if (candidate)
      shapes.presume(ne(own[dim], 1), "squeeze presumed that a size computed from data is not 1");
    index.push_back(index_symbol(static_cast<int>(sizes.size())));
    sizes.push_back(own[dim]);
  }
  return reindex(c[0], std::move(index), std::move(sizes));
}

Results unsqueeze_rule(const Call& c) {
  const int dim = wrap_dim(c.args[1].integer(), c[0].rank() + 1);
  Exprs sizes = sizes_of(c[0]);
  Exprs index = identity_index(c[0].rank() + 1);
  sizes.insert(sizes.begin() + dim, 1);
  index.erase(index.begin() + dim);
  return reindex(c[0], std::move(index), std::move(sizes));
}

Results permute_rule(const Call& c) {
  std::vector<int> order;
  for (const Term& dim : c.list(1)) order.push_back(wrap_dim(specialize(dim).integer(), c[0].rank()));
  const std::vector<int> all = dim_range(0, c[0].rank());
  if (!std::is_permutation(order.begin(), order.end(), all.begin(), all.end())) {
    throw InvalidProgram("permute: dims must name each dimension once");
  }
  return permuted(c[0], order);
}

Results movedim_rule(const Call& c) {
  const int source = dim_of(c, 1);
  const int destination = dim_of(c, 2);
  std::vector<int> order = dim_range(0, c[0].rank());
  if (source != destination) {
    order.erase(order.begin() + source);
    order.insert(order.begin() + destination, source);
  }
  return permuted(c[0], order);
}

Term expanded(const Term& tensor, Exprs sizes) {
  const Exprs own = sizes_of(tensor);
  if (sizes.size() < own.size()) throw InvalidProgram("expand: there are fewer sizes than dimensions");
  const size_t added = sizes.size() - own.size();
  for (size_t dim = 0; dim < sizes.size(); ++dim) {
    if (dim >= added && env(tensor.machine()).decide_or_false(eq(sizes[dim], -1)))
      sizes[dim] = own[dim - added];
    if (sizes[dim].contains(symbolic::SymbolKind::Unbacked) && dim >= added) {
      env(tensor.machine())
          .presume(ne(sizes[dim], -1), "a size computed from data was presumed not to be -1");
    }
    require(tensor.machine(), ge(sizes[dim], 0), "expand: a size is negative");
  }
  if (own == sizes) return reindex(tensor, identity_index(tensor.rank()), sizes);
  return broadcast_to(tensor, sizes);
}

Results select_rule(const Call& c) {
  const int dim = proper_dim(c, 1);
  const Expr size = sizes_of(c[0])[dim];
  const Expr position = clamped_if_constant(c.integer(2));
  require(c.machine, lt(position, size), "select: the index is out of range");
  require(c.machine, ge(position, -size), "select: the index is out of range");
  return selected(c[0], dim, choose(c.machine, lt(position, 0), position + size, position));
}

Results slice_rule(const Call& c) {
  const int dim = proper_dim(c, 1);
  const Expr size = sizes_of(c[0])[dim];
  const Expr step = clamped_if_constant(c.integer(4));
  require(c.machine, gt(step, 0), "slice: the step must be positive");
  const auto bound = [&](int position, const Expr& fallback) {
    if (c[position].is_none()) return fallback;
    const Expr value = clamped_if_constant(c.integer(position));
    const std::optional<bool> negative = env(c.machine).try_decide(lt(value, 0));
    if (!negative) return select(lt(value, 0), max(value + size, 0), min(value, size));
    return *negative ? larger(c.machine, value + size, 0) : smaller(c.machine, value, size);
  };
  const Expr start = bound(2, 0);
  const Expr span = larger(c.machine, bound(3, size) - start, 0);
  return sliced(c[0], dim, start, step == 1 ? span : ceil_div(span, step), step);
}

Results narrow_rule(const Call& c) {
  const int dim = proper_dim(c, 1);
  const Expr size = sizes_of(c[0])[dim];
  const Expr given = clamped_if_constant(c.integer(2));
  const Expr length = clamped_if_constant(c.integer(3));
  require(c.machine, ge(length, 0), "narrow: the length is negative");
  require(c.machine, ge(given, -size), "narrow: the start is out of range");
  const Expr start = choose(c.machine, lt(given, 0), given + size, given);
  require(c.machine, le(start + length, size), "narrow: start + length is beyond the size");
  return sliced(c[0], dim, start, length);
}

Results diagonal_rule(const Call& c) {
  const int row = dim_of(c, 2);
  const int column = dim_of(c, 3);
  if (row == column) throw InvalidProgram("diagonal: the dimensions must differ");
  const Exprs own = sizes_of(c[0]);
  const Expr offset = clamped_if_constant(c.integer(1));
  const Expr top = larger(c.machine, -offset, 0);
  const Expr left = larger(c.machine, offset, 0);
  const Expr length = larger(c.machine, smaller(c.machine, own[row] - top, own[column] - left), 0);
  Exprs sizes;
  Exprs index(own.size());
  for (int dim = 0; dim < own.size(); ++dim) {
    if (dim == row || dim == column) continue;
    index[dim] = index_symbol(static_cast<int>(sizes.size()));
    sizes.push_back(own[dim]);
  }
  const Expr along = index_symbol(static_cast<int>(sizes.size()));
  // An empty diagonal keeps the storage offset.
  const Cond empty = eq(length, 0);
  const Expr skips = env(c.machine).decide_or_false(empty)       ? Expr(0)
                     : env(c.machine).try_decide(empty) == false ? Expr(1)
                                                                 : min(length, 1);
  index[row] = along + skips * top;
  index[column] = along + skips * left;
  sizes.push_back(length);
  return reindex(c[0], std::move(index), std::move(sizes));
}

Results unfold_rule(const Call& c) {
  const int dim = dim_of(c, 1);
  Exprs sizes = sizes_of(c[0]);
  const Expr window = c.integer(2);
  const Expr step = clamped_if_constant(c.integer(3));
  require(c.machine, ge(window, 0), "unfold: the size is negative");
  require(c.machine, le(window, sizes.empty() ? Expr(1) : sizes[dim]), "unfold: the size is too large");
  require(c.machine, gt(step, 0), "unfold: the step must be positive");
  Exprs index = identity_index(c[0].rank());
  if (!sizes.empty()) {
    sizes[dim] = floor_div(sizes[dim] - window, step) + 1;
    index[dim] = index[dim] * step + index_symbol(c[0].rank());
  }
  sizes.push_back(window);
  return reindex(c[0], std::move(index), std::move(sizes));
}

// The operand stands for a whole storage, which is what the tracer passes.
Results as_strided_rule(const Call& c) {
  const Exprs sizes = c.integers(1);
  const Exprs strides = c.integers(2);
  if (sizes.size() != strides.size())
    throw InvalidProgram("as_strided: there must be a stride for each size");
  const Expr count = product(sizes_of(c[0]));
  Expr position = c[3].is_none() ? Expr(0) : c.integer(3);
  require(c.machine, ge(position, 0), "as_strided: the storage offset is negative");
  Expr last = position;
  for (int dim = 0; dim < sizes.size(); ++dim) {
    require(c.machine, ge(sizes[dim], 0), "as_strided: a size is negative");
    require(c.machine, ge(strides[dim], 0), "as_strided: a stride is negative");
    position = position + strides[dim] * index_symbol(dim);
    last = last + strides[dim] * (sizes[dim] - 1);
  }
  require(c.machine, eq(product(sizes), 0) || lt(last, count), "as_strided: the view is beyond the storage");
  return reindex(c[0].rank() == 1 ? c[0] : reshape(c[0], {count}), {position}, sizes);
}

// `count` pieces of one length, except that the last takes what is left.
Terms pieces(const Term& tensor, int dim, const Expr& length, int64_t count) {
  const Expr size = sizes_of(tensor)[dim];
  Terms results;
  for (int64_t i = 0; i < count; ++i) {
    results.push_back(sliced(tensor, dim, length * i, i + 1 < count ? length : size - length * i));
  }
  return results;
}

Results split_rule(const Call& c) {
  const int dim = proper_dim(c, 2);
  const Expr size = sizes_of(c[0])[dim];
  const Exprs lengths = c.integers(1);
  for (const Expr& length : lengths) require(c.machine, ge(length, 0), "split: a size is negative");
  if (!c.args[1].is<Args>()) {
    if (env(c.machine).decide_or_false(eq(size, 0))) return pieces(c[0], dim, 0, 1);
    env(c.machine).presume(gt(size, 0), "split presumed that a size computed from data is not 0");
    require(c.machine, gt(lengths[0], 0), "split: the size can be 0 only for an empty dimension");
    return pieces(c[0], dim, lengths[0],
                  constant(c.machine, ceil_div(size, clamped_if_constant(lengths[0]))));
  }
  require(c.machine, eq(std::accumulate(lengths.begin(), lengths.end(), Expr()), size),
          "split: the sizes do not add up to the dimension");
  Terms results;
  Expr start;
  for (const Expr& length : lengths) {
    results.push_back(sliced(c[0], dim, start, length));
    start = start + length;
  }
  return results;
}

Results chunk_rule(const Call& c) {
  const int dim = proper_dim(c, 2);
  const Expr size = sizes_of(c[0])[dim];
  const int64_t chunks = specialize(c[1]).integer();
  if (chunks <= 0) throw InvalidProgram("chunk: the number of chunks must be positive");
  if (env(c.machine).decide_or_false(eq(size, 0))) return pieces(c[0], dim, 0, chunks);
  const Expr length = ceil_div(size, chunks);
  if (env(c.machine).hint(size))
    return pieces(c[0], dim, length, constant(c.machine, ceil_div(size, length)));
  env(c.machine).presume(eq(size, 0) || gt(size, length * (chunks - 1)),
                         "chunk was presumed to give every piece");
  return pieces(c[0], dim, length, chunks);
}

Results unbind_rule(const Call& c) {
  const int dim = proper_dim(c, 1);
  const int64_t count = constant(c.machine, sizes_of(c[0])[dim]);
  Terms results;
  for (int64_t i = 0; i < count; ++i) results.push_back(selected(c[0], dim, i));
  return results;
}

Results view_dtype_rule(const Call& c) {
  const DType dtype = c.args[1].dtype();
  const int from = element_size(c[0].dtype());
  const int to = element_size(dtype);
  Exprs sizes = sizes_of(c[0]);
  if (from != to) {
    if (sizes.empty()) throw InvalidProgram("view: a 0-d tensor cannot change its element size");
    require(c.machine, eq(mod(sizes.back() * from, to), 0), "view: the last size does not divide evenly");
    sizes.back() = exact_div(sizes.back() * from, to);
  }
  return bitcast(c[0], dtype, std::move(sizes));
}

Results view_as_real_rule(const Call& c) {
  Exprs sizes = sizes_of(c[0]);
  sizes.emplace_back(2);
  return bitcast(c[0], real_type(c[0].dtype()), std::move(sizes));
}

Results view_as_complex_rule(const Call& c) {
  Exprs sizes = sizes_of(c[0]);
  require(c.machine, eq(sizes.empty() ? Expr(0) : sizes.back(), 2),
          "view_as_complex: the last size must be 2");
  sizes.pop_back();
  return bitcast(c[0], result_type(ScalarOp::Complex, c[0].dtype()), std::move(sizes));
}

}  // namespace

void add_view_rules(RuleTable& table) {
  table.add("view", reshape_rule);
  table.add("reshape", reshape_rule);
  table.add("flatten", flatten_rule);
  table.add("unflatten", unflatten_rule);
  table.add("squeeze", squeeze_rule);
  table.add("unsqueeze", unsqueeze_rule);
  table.add("permute", permute_rule);
  table.add("transpose", [](const Call& c) { return transposed(c[0], dim_of(c, 1), dim_of(c, 2)); });
  table.add("t", [](const Call& c) {
    if (c[0].rank() > 2) throw InvalidProgram("t: the tensor has more than two dimensions");
    return transposed(c[0], 0, c[0].rank() == 2 ? 1 : 0);
  });
  table.add("movedim", movedim_rule);
  table.add("expand", [](const Call& c) { return expanded(c[0], c.integers(1)); });
  table.add("expand_as", [](const Call& c) { return expanded(c[0], sizes_of(c[1])); });
  table.add("select", select_rule);
  table.add("slice", slice_rule);
  table.add("narrow", narrow_rule);
  table.add("diagonal", diagonal_rule);
  table.add("unfold", unfold_rule);
  table.add("as_strided", as_strided_rule);
  table.add("detach", [](const Call& c) { return transposed(c[0], 0, 0); });
  table.add("split", split_rule);
  table.add("chunk", chunk_rule);
  table.add("unbind", unbind_rule);
  table.add("view_dtype", view_dtype_rule);
  table.add("real",
            [](const Call& c) { return is_complex(c[0].dtype()) ? map(ScalarOp::Real, {c[0]}) : c[0]; });
  table.add("imag", [](const Call& c) { return map(ScalarOp::Imag, {c[0]}); });
  table.add("view_as_real", view_as_real_rule);
  table.add("view_as_complex", view_as_complex_rule);
}

}  // namespace diverge::compile
