// Rules for ops that copy elements to other places.
#include <algorithm>

#include "engine/compile/rules/notation.h"

namespace diverge::compile {
namespace {

using C = const Call&;

Expr absolute(const Expr& value) { return max(value, -value); }

Term concatenate(C c) {
  const Terms all = c.list(0);
  require(c, !all.empty(), "the list of tensors is empty");
  int rank = 1;
  for (const Term& tensor : all) {
    require(c, tensor.rank() > 0, "a 0-d tensor cannot be concatenated");
    rank = std::max(rank, tensor.rank());
  }
  // An empty vector may stand among tensors of any rank, and takes no part in checking the dimension.
  Terms parts;
  Expr vector_elements = 0;
  for (const Term& tensor : all) {
    if (tensor.rank() == rank) parts.push_back(rounded(c, tensor));
    if (tensor.rank() == 1) vector_elements = vector_elements + numel(tensor);
    require(c, tensor.rank() == rank || tensor.rank() == 1, "the tensors must have one rank");
  }
  const int64_t named = c.args[1].integer();
  if (rank > 1 || (named != 0 && named != -1)) {
    require(c, eq(vector_elements, 0), "the tensors must have one rank, which includes the dimension");
    if (rank == 1) return parts[0];
  }
  const int dim = wrap_dim(named, rank);
  Exprs expected = sizes_of(parts[0]);
  for (const Term& part : parts) {
    expected[dim] = size_of(part, dim);
    require_sizes(c, sizes_of(part), expected, "each tensor");
  }
  return cat(parts, dim);
}

Term stack(C c) {
  const Terms all = c.list(0);
  require(c, !all.empty(), "the list of tensors is empty");
  const int dim = wrap_dim(c.args[1].integer(), all[0].rank() + 1);
  Terms parts;
  for (const Term& tensor : all) {
    require_sizes(c, sizes_of(tensor), sizes_of(all[0]), "each tensor");
    parts.push_back(rounded(c, tensor).op("unsqueeze", {dim}));
  }
  return cat(parts, dim);
}

// Where a padded dimension of `size` reads at `position`, which counts from its first original element.
Expr padding_origin(const std::string& mode, const Expr& position, const Expr& size) {
  if (mode == "reflect") return size - 1 - absolute(size - 1 - absolute(position));
  return mode == "replicate" ? max(min(position, size - 1), 0) : mod(position, max(size, 1));
}

Term pad_from_edges(C c, const Exprs& amounts) {
  const std::string& mode = c.args[2].text();
  const int padded = static_cast<int>(amounts.size() / 2);
  const int leading = c[0].rank() - padded;
  if (!c[3].is_none()) require(c, eq(c[3], 0), "only constant padding takes a value");
  require(c, padded >= 1 && padded <= 3 && (leading == 1 || leading == 2),
          "this mode pads one to three dimensions, after one or two others");
  Exprs sizes = sizes_of(c[0]);
  Exprs index = identity_index(c[0].rank());
  if (mode != "circular") {
    require(c, c[0].dtype() != DType::Bool, "not implemented for bool");
    require(c, ne(product(std::span(sizes).subspan(leading - 1)), 0), "only the batch may be empty");
  }
  for (int pair = 0; pair < padded; ++pair) {
    const int dim = c[0].rank() - 1 - pair;
    const Expr& before = amounts[2 * pair];
    const Expr& after = amounts[2 * pair + 1];
    const Expr size = sizes[dim];
    sizes[dim] = size + before + after;
    if (mode == "reflect")
      require(c, lt(max(before, after), size), "the padding must be smaller than the input");
    if (mode != "circular") {
      require(c, ge(sizes[dim], 1), "the result would be empty");
      index[dim] = padding_origin(mode, index[dim] - before, size);
      continue;
    }
    // Negative amounts cut first, and what is left wraps around.
    const Expr kept = size + min(before, 0) + min(after, 0);
    require(c, le(max(max(before, after), 0), kept), "the padding would wrap around more than once");
    index[dim] = padding_origin(mode, index[dim] - max(before, 0), kept) - min(before, 0);
  }
  return reindex(c[0], index, sizes);
}

Term pad(C c) {
  const Exprs amounts = c.integers(1);
  require(c, amounts.size() % 2 == 0, "the amounts must come in pairs");
  require(c, static_cast<int>(amounts.size()) <= 2 * c[0].rank(), "there are more pairs than dimensions");
  if (c.args[2].text() != "constant") return pad_from_edges(c, amounts);
  return pad_with(c[0], amounts, c[3].is_none() ? c.term(0) : c[3]);
}

Term flip(C c) {
  const Exprs sizes = sizes_of(c[0]);
  Exprs index = identity_index(c[0].rank());
  Dims seen;
  for (int64_t named : c.args[1].integers()) {
    const int dim = wrap_dim(named, c[0].rank());
    require(c, std::count(seen.begin(), seen.end(), dim) == 0, "a dimension is listed twice");
    seen.push_back(dim);
    if (!sizes.empty()) index[dim] = sizes[dim] - 1 - index[dim];
  }
  return reindex(c[0], index, sizes);
}

Term rotate(const Term& tensor, const Expr& shift, int dim) {
  const Exprs sizes = sizes_of(tensor);
  Exprs index = identity_index(tensor.rank());
  index[dim] = mod(index[dim] - shift, max(sizes[dim], 1));
  return reindex(tensor, index, sizes);
}

Term roll(C c) {
  const Exprs shifts = c.integers(1);
  const std::vector<int64_t> dims = c[2].is_none() ? std::vector<int64_t>{} : c.args[2].integers();
  if (dims.empty() && shifts.size() == 1) return reshape(rotate(flat(c[0]), shifts[0], 0), sizes_of(c[0]));
  require(c, !dims.empty() && dims.size() == shifts.size(), "there must be one shift for each dimension");
  require(c, c[0].rank() > 0, "a 0-d tensor has no dimensions");
  // An empty tensor is returned before the dimensions are looked at.
  const auto is_out_of_range = [&](int64_t dim) { return dim < -c[0].rank() || dim >= c[0].rank(); };
  if (std::any_of(dims.begin(), dims.end(), is_out_of_range)) {
    require(c, eq(numel(c[0]), 0), "a dimension is out of range");
    return c[0];
  }
  Term result = c[0];
  for (size_t i = 0; i < dims.size(); ++i)
    result = rotate(result, shifts[i], wrap_dim(dims[i], result.rank()));
  return result;
}

Term repeat(C c) {
  Exprs sizes = c.integers(1);
  const int added = static_cast<int>(sizes.size()) - c[0].rank();
  require(c, added >= 0, "there must be a count for each dimension");
  for (const Expr& count : sizes) require(c, ge(count, 0), "a count is negative");
  Exprs index;
  for (const Expr& size : sizes_of(c[0])) {
    const int dim = added + static_cast<int>(index.size());
    index.push_back(mod(index_symbol(dim), max(size, 1)));
    sizes[dim] = sizes[dim] * size;
  }

  return reindex(c[0], index, sizes);
}

// How far each element lies above the diagonal that the call names.
Term above_diagonal(C c, const Exprs& sizes) {
  const int rank = static_cast<int>(sizes.size());
  require(c, rank >= 2, "the input must have at least two dimensions");
  return iota(c.machine, index_symbol(rank - 1) - index_symbol(rank - 2) - c.integer(1), sizes);
}

Term diag_embed(C c) {
  require(c, c[0].rank() > 0, "the input cannot be 0-d");
  const Expr offset = c.integer(1);
  Exprs sizes = sizes_of(c[0]);
  sizes.back() = sizes.back() + absolute(offset);
  sizes.push_back(sizes.back());
  Exprs index = identity_index(c[0].rank());
  index.push_back(index.back() + max(offset, 0));
  index[index.size() - 2] = index[index.size() - 2] - min(offset, 0);
  return update(full(c.term(0), c[0].dtype(), sizes), c[0], index);
}

Term pixel_shuffle(C c) {
  const int rank = c[0].rank();
  require(c, rank >= 3, "the input must have at least three dimensions");
  const Expr factor = c.integer(1);
  require(c, gt(factor, 0), "the factor must be positive");
  Exprs sizes = sizes_of(c[0]);
  Exprs index = identity_index(rank);
  Expr& channel = index[rank - 3];
  require(c, eq(mod(sizes[rank - 3], factor * factor), 0), "the factor's square must divide the channels");
  sizes[rank - 3] = floor_div(sizes[rank - 3], factor * factor);
  for (int dim : {rank - 2, rank - 1}) {
    sizes[dim] = sizes[dim] * factor;
    channel = channel * factor + mod(index[dim], factor);
    index[dim] = floor_div(index[dim], factor);
  }
  return reindex(c[0], index, sizes);
}

}  // namespace

void add_movement_rules(RuleTable& t) {
  t.add("cat", concatenate);
  t.add("stack", stack);
  t.add("pad", pad);
  t.add("flip", flip, ResultLayout::Preserve);
  t.add("roll", roll);
  t.add("repeat", repeat);
  t.add("tril", [](C c) { return select(above_diagonal(c, sizes_of(c[0])) <= 0, c[0], 0); });
  t.add("triu", [](C c) { return select(above_diagonal(c, sizes_of(c[0])) >= 0, c[0], 0); });
  t.add("diag_embed", diag_embed);
  t.add("pixel_shuffle", pixel_shuffle);
}

}  // namespace diverge::compile
