#include "engine/compile/loops/reshape_index.h"

namespace diverge::compile::loops {
namespace {

// The dimensions before `from` and before `to`, on the two sides of a reshape.
struct Boundary {
  size_t from = 0;
  size_t to = 0;
};

// The end of the shortest runs of dimensions that hold equally many elements on both sides. Only within such
// a group does an index need division.
Boundary group_end(const Exprs& from, const Exprs& to, Boundary start) {
  Expr from_count = 1;
  for (size_t i = start.from; i < from.size(); ++i) {
    from_count = from_count * from[i];
    if (from_count == 1) return {i + 1, start.to};
    Expr to_count = 1;
    for (size_t j = start.to; j < to.size(); ++j) {
      to_count = to_count * to[j];
      if (to_count == from_count) return {i + 1, j + 1};
    }
  }
  return {from.size(), to.size()};
}

}  // namespace

Exprs reshape_index(const Exprs& from, const Exprs& to) {
  Exprs index(from.size());
  for (Boundary start; start.from < from.size();) {
    const Boundary end = group_end(from, to, start);
    Expr position = 0;
    for (size_t j = start.to; j < end.to; ++j) {
      if (to[j] != 1) position = position * to[j] + index_symbol(static_cast<int>(j));
    }
    // A remainder is spelled a - b * (a // b), so that the quotients cancel in a contiguous address.
    Expr stride = 1;
    Expr quotient = position;
    for (size_t i = end.from - 1; i > start.from; --i) {
      stride = stride * from[i];
      const Expr next = floor_div(position, stride);
      index[i] = quotient - next * from[i];
      quotient = next;
    }
    index[start.from] = quotient;
    start = end;
  }
  return index;
}

}  // namespace diverge::compile::loops
