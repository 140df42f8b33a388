#include "engine/autograd/formula.h"

#include <algorithm>

#include "engine/autograd/recorder.h"
#include "engine/core/error.h"

namespace diverge::autograd {

Term Backward::grad(int result) const {
  if (has_grad(result)) return {machine_, gradients_[result]};
  return Term(machine_, call_.results[result]).op("zeros_like");
}

Term Backward::saved(int param) const { return unwritten(call_.args.at(param), overwritten_.args); }
Term Backward::result(int index) const { return unwritten(call_.results.at(index), overwritten_.results); }
int Backward::dim(int param) const { return wrap_dim(attribute(param).integer(), meta(0).rank()); }

Term Backward::unwritten(const Arg& value, const std::vector<Ref>& overwritten) const {
  if (overwritten.empty()) return {machine_, value};
  const Args values{Arg(value)};
  for_each_ref(values, [&](const Arg& tensor) {
    if (std::find(overwritten.begin(), overwritten.end(), tensor.ref()) != overwritten.end()) {
      throw InvalidProgram("a tensor that the gradient of {} needs was modified by an inplace operation",
                           op());
    }
  });
  return {machine_, value};
}

Derivative& Derivatives::add(std::string_view op, Formula formula) {
  return by_op_[op_named(op).index] = {.formula = formula};
}

void Derivatives::add(std::initializer_list<std::string_view> ops, Formula formula) {
  for (std::string_view op : ops) add(op, formula);
}

Derivative& Derivatives::expand(std::string_view op, Expansion expansion) {
  return by_op_[op_named(op).index] = {.expansion = expansion};
}

const Derivative& derivative_of(const Op& op) {
  static const Derivatives kTable = [] {
    Derivatives table;
    for (auto add_family : {add_unary, add_arithmetic, add_activations, add_views, add_movement, add_indexing,
                            add_reductions, add_products, add_layers, add_windows}) {
      add_family(table);
    }
    return table;
  }();
  return kTable.of(op);
}

bool has_formula(const Op& op) { return derivative_of(op).exists(); }

}  // namespace diverge::autograd
