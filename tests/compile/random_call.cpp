#include "tests/compile/random_call.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace diverge::compile {
namespace {

class Drawer {
 public:
  Drawer(const Op& op, Rng& rng)
      : op_(op), rng_(rng), dtype_(dtype_in(op.dtypes)), batch_(sizes(rng.below(3))) {}

  RandomCall draw() {
    Node node{.op = &op_};
    for (const Param& param : op_.params) {
      node.args.push_back(param.fallback && rng_.chance(0.4) ? *param.fallback : argument(param));
    }
    Function& function = call_.program.function;
    function.arity = function.value_count = static_cast<int>(call_.arguments.size());
    for (int result = 0; result < op_.results; ++result) {
      node.results.push_back(function.new_value());
      function.body.results.emplace_back(node.results.back());
    }
    function.body.nodes.push_back(std::move(node));
    return std::move(call_);
  }

 private:
  bool slips() { return rng_.chance(0.04); }
  int64_t size() { return rng_.pick({0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5}); }
  int rank() const { return static_cast<int>(first_.size()); }

  Sizes sizes(int64_t count) {
    Sizes all(count);
    for (int64_t& each : all) each = size();
    return all;
  }

  DType dtype_in(DTypeSet allowed) {
    const DType dtype = rng_.pick(kDTypes);
    return allowed.contains(dtype) || rng_.chance(0.01) ? dtype : dtype_in(allowed);
  }

  // The first operand's sizes, with some left out or made 1.
  Sizes related_sizes() {
    Sizes all = first_;
    if (rng_.chance(0.3)) return all;
    if (rng_.chance(0.5)) all.erase(all.begin(), all.begin() + rng_.below(rank() + 1));
    for (int64_t& each : all) each = rng_.chance(0.2) ? 1 : rng_.chance(0.1) ? size() : each;
    return all;
  }

  Sizes sizes_for(const Param& param) {
    if (slips() || (param.shape.empty() && call_.arguments.empty())) return sizes(rng_.below(4));
    if (param.shape.empty()) return related_sizes();
    if (param.shape == "=") return first_;
    if (param.shape == "0") return {};
    Sizes all;
    for (char letter : param.shape) {
      if (letter == '*') all = batch_;
      if (letter != '*') all.push_back(letters_.try_emplace(letter, size()).first->second);
    }
    return all;
  }

  double element(DType dtype, bool is_index) {
    if (is_index) return static_cast<double>(slips() ? rng_.between(-3, 3) : rng_.below(2));
    if (!is_inexact(dtype))
      return static_cast<double>(dtype == DType::Bool ? rng_.below(2) : rng_.between(-4, 4));
    if (has_specials_ && rng_.chance(0.3)) return rng_.pick<double>({NAN, HUGE_VAL, -HUGE_VAL, 0.0, -0.0});
    return static_cast<double>(rng_.between(-12, 12)) / 4;
  }

  // With its dimensions in a random order in memory.
  Arg tensor(DType dtype, const Sizes& shape, bool is_index) {
    std::vector<size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (rng_.chance(0.3)) rng_.shuffle(order);
    Sizes strides(shape.size());
    int64_t stride = 1;
    for (size_t dim : order) {
      strides[dim] = stride;
      stride *= std::max<int64_t>(shape[dim], 1);
    }
    const Tensor tensor = allocate(dtype, shape, strides);
    std::vector<double> values = read_doubles(tensor);
    for (double& value : values) value = element(dtype, is_index);
    write_doubles(tensor, values);
    if (call_.arguments.empty()) first_ = shape;
    call_.arguments.emplace_back(tensor);
    return Ref{static_cast<int>(call_.arguments.size()) - 1};
  }

  Arg tensor_for(const Param& param) {
    const bool promotes = op_.rule != DTypeRule::Same && rng_.chance(0.2);
    const DType dtype = !param.dtypes.empty() ? dtype_in(param.dtypes)
                        : promotes            ? dtype_in(op_.dtypes)
                                              : dtype_;
    return tensor(dtype, sizes_for(param), !param.dtypes.empty() && is_integer(dtype));
  }

  Arg number(const Param& param, bool is_real) {
    if (!param.examples.empty() && !slips()) return rng_.pick(param.examples);
    return is_real ? Arg(static_cast<double>(rng_.between(-6, 6)) / 2) : Arg(rng_.between(-1, 3));
  }

  Arg dim() { return slips() ? rng_.between(-4, 4) : rng_.between(-rank(), std::max(rank() - 1, 0)); }

  Arg subscript_item(int dim) {
    if (rng_.chance(0.3)) return None{};
    if (dim < rank() && rng_.chance(0.3)) return tensor(DType::Bool, {first_[dim]}, false);
    return tensor(DType::Int64, sizes(rng_.below(3)), true);
  }

  template <class Item>
  Args list(int64_t count, Item item) {
    Args items;
    for (int i = 0; i < count; ++i) items.push_back(item(i));
    return items;
  }

  Arg argument(const Param& param) {
    if (param.nullable && rng_.chance(0.2)) return None{};
    switch (param.kind) {
      case ParamKind::Tensor: return tensor_for(param);
      case ParamKind::Operand: return rng_.chance(0.6) ? tensor_for(param) : number(param, rng_.chance(0.5));
      case ParamKind::Tensors: return list(rng_.between(1, 3), [&](int) { return tensor_for(param); });
      case ParamKind::Scalar: return number(param, rng_.chance(0.5));
      case ParamKind::Int: return number(param, false);
      case ParamKind::Float: return number(param, true);
      case ParamKind::Flag: return rng_.chance(0.5);
      case ParamKind::Dim: return dim();
      case ParamKind::Dims: return list(rng_.below(3), [&](int) { return dim(); });
      case ParamKind::Ints:
        return list(rng_.pick({1, 1, 2, 2, 2, 4}), [&](int) { return number(param, false); });
      case ParamKind::DType: return dtype_in(op_.dtypes);
      case ParamKind::Subscript:
        return list(rng_.between(1, 3), [&](int dim) { return subscript_item(dim); });
      default: return rng_.pick(param.examples);
    }
  }

  const Op& op_;
  Rng& rng_;
  DType dtype_;
  Sizes batch_;
  bool has_specials_ = rng_.chance(0.3);
  std::map<char, int64_t> letters_;
  Sizes first_;
  RandomCall call_;
};

}  // namespace

RandomCall random_call(const Op& op, Rng& rng) { return Drawer(op, rng).draw(); }

}  // namespace diverge::compile
