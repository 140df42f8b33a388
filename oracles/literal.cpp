#include "oracles/literal.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace diverge {
namespace {

// A program's text has only one NaN, and what is judged must be what is stored.
double spellable(double value) {
  return std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value;
}

Arg append_contiguous(Function& setup, const Tensor& tensor) {
  std::array<Args, 2> parts;  // real and imaginary
  if (is_inexact(tensor.dtype)) {
    const std::vector<double> values = read_doubles(tensor);
    for (size_t i = 0; i < values.size(); ++i)
      parts.at(is_complex(tensor.dtype) ? i % 2 : 0).emplace_back(spellable(values[i]));
  } else {
    for (int64_t value : read_integers(tensor))
      parts[0].push_back(tensor.dtype == DType::Bool ? Arg(value != 0) : Arg(value));
  }
  Arg real = append_op(setup, "tensor", {tensor.sizes, real_type(tensor.dtype), parts[0]});
  if (!is_complex(tensor.dtype)) return real;
  return append_op(setup, "complex",
                   {real, append_op(setup, "tensor", {tensor.sizes, real_type(tensor.dtype), parts[1]})});
}

}  // namespace

Arg append_op(Function& function, std::string_view op, Args args) {
  const Op& row = op_named(op);
  Node node{.op = &row, .args = with_defaults(row, std::move(args))};
  if (row.results > 0) node.results = {function.new_value()};
  function.body.nodes.push_back(node);
  return node.results.empty() ? Arg() : Arg(node.results[0]);
}

Arg append_literal(Function& setup, const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  if (const auto* real = std::get_if<double>(&value)) return spellable(*real);
  const auto* tensor = std::get_if<Tensor>(&value);
  if (tensor == nullptr) return {};
  if (tensor->is_zero()) return append_op(setup, "zero_tensor", {tensor->sizes, tensor->dtype});

  Sizes order(tensor->rank());
  std::iota(order.begin(), order.end(), 0);
  if (tensor->is_contiguous() || !tensor->is_dense()) return append_contiguous(setup, *tensor);
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return tensor->strides[a] > tensor->strides[b]; });
  Tensor in_memory_order = *tensor;
  Sizes inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    in_memory_order.sizes[i] = tensor->sizes[order[i]];
    in_memory_order.strides[i] = tensor->strides[order[i]];
    inverse[order[i]] = static_cast<int64_t>(i);
  }
  return append_op(setup, "permute", {append_contiguous(setup, in_memory_order), inverse});
}

void append_argument(Program& program, int call, const Value& value) {
  std::vector<Function*> setups;
  bool tracked = false;
  for (Step& step : program.steps) {
    if (auto* made = std::get_if<CallStep>(&step)) setups.push_back(&made->setup);
    if (const auto* backward = std::get_if<BackwardStep>(&step)) tracked |= backward->call == call;
  }
  Function& setup = *setups.at(call);
  for (const Node& node : setup.body.nodes) tracked |= node_name(node) == "requires_grad";
  Arg input = append_literal(setup, value);
  if (const auto* tensor = std::get_if<Tensor>(&value);
      tracked && tensor != nullptr && is_inexact(tensor->dtype)) {
    append_op(setup, "requires_grad", {input});
    input = append_op(setup, "clone", {input});  // not a leaf, so that it may still be written
  }
  setup.body.results.push_back(input);
}

}  // namespace diverge
