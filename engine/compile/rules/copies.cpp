// Ops that copy, convert or overwrite a whole tensor. The tracer decides which of them give a new one.
#include "engine/compile/rules/families.h"
#include "engine/core/error.h"

namespace diverge::compile {
namespace {

Term overwritten(const Term& tensor, const Term& source) {
  return broadcast_to(as_tensor(source, tensor.dtype()), sizes_of(tensor));
}

Results fill_rule(const Call& c) {
  if (c[1].rank() != 0) throw InvalidProgram("fill: the value must be 0-d");
  return overwritten(c[0], c[1]);
}

Results fill_diagonal_rule(const Call& c) {
  const Exprs sizes = sizes_of(c[0]);
  if (sizes.size() < 2) throw InvalidProgram("fill_diagonal: the tensor needs at least two dimensions");
  for (size_t dim = 1; sizes.size() > 2 && dim < sizes.size(); ++dim) {
    require(c.machine, eq(sizes[dim], sizes[0]), "fill_diagonal: all sizes must be equal");
  }
  const Term values = full(c[1], c[0].dtype(), {min(sizes[0], sizes[1])});
  return update(c[0], values, Exprs(sizes.size(), index_symbol(0)));
}

}  // namespace

void add_copy_rules(RuleTable& table) {
  const auto add = [&](std::string_view op, Results (*build)(const Call&)) {
    table.add(op, build, ResultLayout::Preserve);
  };
  add("clone", [](const Call& c) -> Results { return c[0]; });
  add("contiguous", [](const Call& c) -> Results { return c[0]; });
  add("to", [](const Call& c) -> Results { return as_tensor(c[0], c.args[1].dtype()); });
  add("copy", [](const Call& c) -> Results { return overwritten(c[0], c[1]); });
  add("fill", fill_rule);
  add("zero", [](const Call& c) -> Results { return overwritten(c[0], c.term(0)); });
  add("fill_diagonal", fill_diagonal_rule);
}

}  // namespace diverge::compile
