#include "engine/compile/capture/memory.h"

namespace diverge::compile {

Expr position_in_storage(const Layout& layout) {
  Expr position = layout.offset;
  for (int dim = 0; dim < layout.strides.size(); ++dim)
    position = position + layout.strides[dim] * index_symbol(dim);
  return position;
}

ValueId permute_in_order(Graph& graph, ValueId tensor, const std::vector<int>& order) {
  TensorType type{graph.type(tensor).dtype, {}};
  Exprs index(order.size());
  for (int position = 0; position < order.size(); ++position) {
    type.sizes.push_back(graph.type(tensor).sizes[order[position]]);
    index[order[position]] = index_symbol(position);
  }
  return graph.add(prim::Reindex{std::move(index)}, {tensor}, std::move(type));
}

ValueId flatten_in_order(Graph& graph, ValueId tensor, const std::vector<int>& order) {
  const ValueId permuted = permute_in_order(graph, tensor, order);
  return graph.add(prim::Reshape{}, {permuted},
                   {graph.type(tensor).dtype, {product(graph.type(tensor).sizes)}});
}

}  // namespace diverge::compile
