#include "engine/eager/kernels/pointwise.h"

#include <algorithm>

namespace diverge::eager {
namespace {

std::vector<const Tensor*> tensor_operands(const Call& call) {
  std::vector<const Tensor*> operands;
  operands.reserve(call.op().params.size());
  for (int position = 0; position < call.op().params.size(); ++position) {
    if (call.is_tensor(position)) operands.push_back(&call.tensor(position));
  }
  return operands;
}

Sizes common_sizes(const std::vector<const Tensor*>& operands) {
  Sizes sizes;
  for (const Tensor* operand : operands) {
    if (operand->sizes != sizes) sizes = broadcast_sizes(sizes, operand->sizes);
  }
  return sizes;
}

template <template <class> class Function>
Kernel kernel_of(Functions<Function> functions) {
  return [functions](const Call& call) {
    if (is_complex(call.compute_type())) return map<Complex>(call, functions.complex);
    if (is_float(call.compute_type())) return map<double>(call, functions.real);
    return map<int64_t>(call, functions.integer);
  };
}

}  // namespace

Sizes pointwise_sizes(const Call& call) { return common_sizes(tensor_operands(call)); }

Tensor pointwise_result(const Call& call, DType dtype) {
  const std::vector<const Tensor*> operands = tensor_operands(call);
  const Sizes sizes = common_sizes(operands);
  const bool plain = std::all_of(operands.begin(), operands.end(), [&](const Tensor* operand) {
    return operand->sizes == sizes && operand->is_contiguous();
  });
  return plain ? allocate(dtype, sizes) : allocate(dtype, sizes, strides_following(sizes, operands));
}

template <class T>
std::vector<T> load_operand(const Call& call, int position, DType dtype, const Sizes& sizes) {
  if (!call.is_tensor(position))
    return std::vector<T>(count_elements(sizes), scalar_as<T>(call[position], dtype));
  const Tensor& operand = call.tensor(position);
  return operand.sizes == sizes ? load_as<T>(operand, dtype)
                                : load_as<T>(broadcast_to(operand, sizes), dtype);
}

template std::vector<int64_t> load_operand(const Call&, int, DType, const Sizes&);
template std::vector<double> load_operand(const Call&, int, DType, const Sizes&);
template std::vector<Complex> load_operand(const Call&, int, DType, const Sizes&);

Kernel unary(Functions<UnaryFunction> functions) { return kernel_of(functions); }
Kernel binary(Functions<BinaryFunction> functions) { return kernel_of(functions); }

}  // namespace diverge::eager
