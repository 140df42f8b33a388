#include "engine/compile/rules/indices.h"

namespace diverge::compile {

Term checked_index(const Call& c, const Term& index, const Expr& size) {
  const Term positions = as_tensor(index, DType::Int64);
  require(c, (positions >= 0) & (positions < to_term(c.machine, size)), "an index is out of bounds");
  return positions;
}

Term wrapped_index(const Call& c, const Term& index, const Expr& size) {
  const Term positions = as_tensor(index, DType::Int64);
  return checked_index(c, select(positions < 0, positions + to_term(c.machine, size), positions), size);
}

void require_index_within(const Call& c, const Term& index, const Term& tensor, int except) {
  const Exprs inner = sizes_of(at_least_1d(index));
  const Exprs outer = sizes_of(at_least_1d(tensor));
  const Cond empty = eq(numel(index), 0);
  if (inner.size() != outer.size()) return require(c, empty, "the index must have the rank of the tensor");
  for (int dim = 0; dim < static_cast<int>(inner.size()); ++dim) {
    if (dim != except) require(c, empty || le(inner[dim], outer[dim]), "the index is larger than the tensor");
  }
}

Expr unbacked_size(Machine& machine, const Expr& limit) {
  return env(machine).new_unbacked({0, env(machine).range(limit).high});
}

}  // namespace diverge::compile
