// Rules for advanced indexing: `index` and `index_put`.
#include <algorithm>
#include <optional>

#include "engine/compile/rules/indices.h"

namespace diverge::compile {
namespace {

using C = const Call&;
// For each dimension of the indexed tensor: its integer indices, or nothing if it is taken whole.
using Subscript = std::vector<std::optional<Term>>;

bool is_mask(const Term& index) {
  return index.is_tensor() && (index.dtype() == DType::Bool || index.dtype() == DType::UInt8);
}

void require_mask_fits(C c, const Term& mask, int first_dim) {
  const Exprs sizes = sizes_of(c[0]);
  require(c, first_dim + mask.rank() <= c[0].rank(), "there are too many indices");
  require_sizes(c, sizes_of(mask), {sizes.begin() + first_dim, sizes.begin() + first_dim + mask.rank()},
                "the mask");
}

// A mask becomes the coordinates of its true elements.
Subscript read_subscript(C c) {
  Subscript subscript;
  for (const Term& item : c.list(1)) {
    if (item.is_none()) {
      subscript.emplace_back();
    } else if (is_mask(item)) {
      require_mask_fits(c, item, static_cast<int>(subscript.size()));
      const Term coordinates = item.op("nonzero");
      for (int dim = 0; dim < item.rank(); ++dim) subscript.emplace_back(coordinates.op("select", {1, dim}));
    } else {
      require(c, item.is_tensor() && (item.dtype() == DType::Int64 || item.dtype() == DType::Int32),
              "an index must be an int64, int32, uint8 or bool tensor");
      subscript.emplace_back(item);
    }
  }
  require(c, static_cast<int>(subscript.size()) <= c[0].rank(), "there are too many indices");
  subscript.resize(c[0].rank());
  return subscript;
}

// For each dimension of the indexed tensor, the index of every selected element. The dimensions of the
// broadcast indices stand where the indexed dimensions did if those are adjacent, and else come first.
Terms selected_positions(C c) {
  const Subscript subscript = read_subscript(c);
  const Exprs source = sizes_of(c[0]);
  Exprs broadcast;
  Dims indexed;
  Exprs sizes;
  for (int dim = 0; dim < c[0].rank(); ++dim) {
    if (!subscript[dim]) {
      sizes.push_back(source[dim]);
      continue;
    }
    broadcast = broadcast_sizes(c.machine, broadcast, sizes_of(*subscript[dim]));
    indexed.push_back(dim);
  }
  require(c, !indexed.empty(), "there must be at least one index");
  const bool adjacent = indexed.back() - indexed.front() + 1 == static_cast<int>(indexed.size());
  const int first = adjacent ? indexed.front() : 0;
  const int count = static_cast<int>(broadcast.size());
  sizes.insert(sizes.begin() + first, broadcast.begin(), broadcast.end());

  Exprs within_indices;
  for (int dim : dim_range(first, first + count)) within_indices.push_back(index_symbol(dim));
  Terms positions;
  for (int dim = 0, whole = 0; dim < c[0].rank(); ++dim) {
    if (subscript[dim]) {
      if (!env(c.machine).known_true(ne(source[dim], 0))) {
        require(c, broadcast_to(as_tensor(to_term(c.machine, source[dim]), DType::Bool), broadcast),
                "an empty dimension cannot be indexed");
      }
      const Term index = reindex(broadcast_to(*subscript[dim], broadcast), within_indices, sizes);
      positions.push_back(wrapped_index(c, index, source[dim]));
    } else {
      positions.push_back(iota(c.machine, index_symbol(whole < first ? whole : whole + count), sizes));
      ++whole;
    }
  }
  return positions;
}

// One mask and one value need no size that depends on data.
std::optional<Term> fill_by_mask(C c) {
  const Terms items = c.list(1);
  const auto is_given = [](const Term& item) { return !item.is_none(); };
  const auto mask = std::find_if(items.begin(), items.end(), is_given);
  if (c.args[3].boolean() || c[2].rank() > 0 || std::count_if(items.begin(), items.end(), is_given) != 1 ||
      !is_mask(*mask)) {
    return std::nullopt;
  }
  const int first = static_cast<int>(mask - items.begin());
  require_mask_fits(c, *mask, first);
  require(c, static_cast<int>(items.size()) - 1 + mask->rank() <= c[0].rank(), "there are too many indices");
  Exprs index;
  for (int dim : dim_range(first, first + mask->rank())) index.push_back(index_symbol(dim));
  return select(reindex(as_tensor(*mask, DType::Bool), index, sizes_of(c[0])), c[2], c[0]);
}

Term index_put(C c) {
  if (const std::optional<Term> filled = fill_by_mask(c)) return *filled;
  const Terms positions = selected_positions(c);
  const Term values = broadcast_to(c[2], sizes_of(positions[0]));
  return scatter(c.args[3].boolean() ? Combiner::Sum : Combiner::Replace, c[0], values, positions);
}

}  // namespace

void add_subscript_rules(RuleTable& t) {
  t.add("index", [](C c) { return gather(c[0], selected_positions(c)); });
  t.add("index_put", index_put, ResultLayout::Preserve);
}

}  // namespace diverge::compile
