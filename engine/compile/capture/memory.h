// Where eager mode would keep the values of a captured graph. Values that are not listed here, such as those
// inside a rule, are private to the instructions that use them.
#pragma once

#include <optional>

#include "engine/compile/graph.h"

namespace diverge::compile {

// Strides and offset count elements of the tensor's own dtype.
struct Geometry {
  Exprs sizes;
  Exprs strides;
  Expr offset;

  int rank() const { return static_cast<int>(sizes.size()); }
};

struct Layout {
  int storage = -1;
  Exprs strides;
  Expr offset;
  ValueId base = -1;    // what the value is a view of
  ValueId window = -1;  // the oldest value that it was derived from whose elements include all of its own
};

struct StorageInfo {
  // The tensor that the storage was allocated for, which fills it with its dimensions in `order`, outermost
  // first; or else the slot of the first input that lives on it.
  ValueId root = -1;
  std::vector<int> order;
  int slot = -1;
  TensorType slot_contents;

  bool is_zero = false;
  ValueId flat = -1;  // the whole storage as a 1-d tensor; there is one before anything is written
  ValueIds written;   // windows that between them hold every element that was written
};

struct Memory {
  std::vector<StorageInfo> storages;
  std::vector<std::optional<Layout>> layouts;  // by value; may stop short of the graph's values

  const Layout* find(ValueId value) const {
    return value < layouts.size() && layouts[value] ? &*layouts[value] : nullptr;
  }
};

// Of the element at i0, i1, ...
Expr position_in_storage(const Layout& layout);

// Append what puts the dimensions of `tensor` in `order`; the second also flattens them.
ValueId permute_in_order(Graph& graph, ValueId tensor, const std::vector<int>& order);
ValueId flatten_in_order(Graph& graph, ValueId tensor, const std::vector<int>& order);

}  // namespace diverge::compile
