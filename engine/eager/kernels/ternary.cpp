// Pointwise ops of three operands.
#include "engine/eager/kernels/pointwise.h"

namespace diverge::eager {
namespace {

// The positions of the arguments of a choice between two operands.
struct Choice {
  int condition, if_true, if_false;
};

Tensor choose(const Call& call, Choice choice, Tensor result) {
  const DType dtype = result.dtype;
  const Sizes condition = load_operand<int64_t>(call, choice.condition, DType::Bool, result.sizes);
  with_wide_type(dtype, [&]<class T>(T) {
    const std::vector<T> if_true = load_operand<T>(call, choice.if_true, dtype, result.sizes);
    std::vector<T> values = load_operand<T>(call, choice.if_false, dtype, result.sizes);
    for (size_t i = 0; i < values.size(); ++i) {
      if (condition[i] != 0) values[i] = if_true[i];
    }
    store(result, values);
  });
  return result;
}

Tensor where(const Call& call) {
  return choose(call, {.condition = 0, .if_true = 1, .if_false = 2},
                pointwise_result(call, call.result_type()));
}

Tensor masked_fill(const Call& call) {
  call.require(!call.is_tensor(2) || call.tensor(2).rank() == 0, "the value must be 0-d");
  return choose(call, {.condition = 1, .if_true = 2, .if_false = 0},
                allocate(call.result_type(), pointwise_sizes(call)));
}

Tensor clamp(const Call& call) {
  call.require(call.has(1) || call.has(2), "at least one bound must be given");
  const DType dtype = call.compute_type();
  Tensor result = pointwise_result(call, dtype);
  with_real_type(dtype, [&]<class T>(T) {
    std::vector<T> values = load_operand<T>(call, 0, dtype, result.sizes);
    for (int bound : {1, 2}) {
      if (!call.has(bound)) continue;
      const std::vector<T> limits = load_operand<T>(call, bound, dtype, result.sizes);
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] = bound == 1 ? larger(values[i], limits[i]) : smaller(values[i], limits[i]);
      }
    }
    store(result, values);
  });
  return result;
}

// Starts from the nearer end, so that the weights 0 and 1 give the ends exactly.
Tensor lerp(const Call& call) {
  const DType dtype = call.compute_type();
  return map_as<double>(call, {math_type(dtype), dtype}, [](double start, double end, double weight) {
    return std::abs(weight) < 0.5 ? start + weight * (end - start) : end - (end - start) * (1 - weight);
  });
}

// The first product may overflow or underflow in the op's own precision.
Tensor addcmul(const Call& call) {
  const DType math = math_type(call.compute_type());
  return with_real_type(call.compute_type(), [&]<class T>(T) {
    const T value = scalar_as<T>(call[3], math);
    return map<T>(call, [=](T x, T y, T z) {
      if constexpr (std::is_same_v<T, double>) return x + round_to(math, value * y) * z;
      return plus(x, times(times(value, y), z));
    });
  });
}

Tensor addcdiv(const Call& call) {
  const DType math = math_type(call.compute_type());
  const auto value = scalar_as<double>(call[3], math);
  return map<double>(call, [=](double x, double y, double z) { return x + round_to(math, value * y) / z; });
}

}  // namespace

void add_ternary_kernels(KernelTable& table) {
  table.add("where", where);
  table.add("masked_fill", masked_fill);
  table.add("clamp", clamp);
  table.add("clamp_min", binary({larger, larger}));
  table.add("clamp_max", binary({smaller, smaller}));
  table.add("lerp", lerp);
  table.add("addcmul", addcmul);
  table.add("addcdiv", addcdiv);
}

}  // namespace diverge::eager
