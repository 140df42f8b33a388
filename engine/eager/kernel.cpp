#include "engine/eager/kernel.h"

#include <algorithm>

#include "engine/eager/evaluator.h"

namespace diverge::eager {

Call::Call(const Evaluator& evaluator, const Op& op, const Args& args, Component component, Form form)
    : evaluator_(evaluator),
      op_(op),
      args_(args),
      component_(component),
      form_(form),
      types_(infer_types(evaluator, op, args)) {}

const Machine& Call::machine() const { return evaluator_; }

const Tensor& Call::tensor_of(const Arg& arg) const {
  const Tensor& tensor = evaluator_.tensor(arg.ref());
  return component_ == Component::Second && tensor.twin ? *tensor.twin : tensor;
}

Tensor Call::operand(int position, DType scalar_type) const {
  return is_tensor(position) ? tensor(position) : scalar_tensor(args_[position], scalar_type);
}

Sizes Call::dims(int position) const {
  Sizes dims = args_[position].integers();
  for (auto dim = dims.begin(); dim != dims.end(); ++dim) {
    *dim = wrap_dim(*dim, tensor(0).rank());
    require(std::find(dims.begin(), dim, *dim) == dim, "a dimension is repeated");
  }
  return dims;
}

void Call::reject(std::string_view reason) const { throw InvalidProgram("{}: {}", op_.name, reason); }

std::span<Tensor> tensors_in(Results& results) {
  if (Tensor* one = std::get_if<Tensor>(&results)) return {one, 1};
  if (Tensors* several = std::get_if<Tensors>(&results)) return *several;
  return {};
}

Kernel preserving_layout(Kernel kernel) {
  return [kernel = std::move(kernel)](const Call& call) {
    Results results = kernel(call);
    if (call.form() != Form::Functional || call.tensor(0).strides == contiguous_strides(call.tensor(0).sizes))
      return results;
    for (Tensor& result : tensors_in(results)) {
      Tensor laid_out = allocate(result.dtype, result.sizes, preserved_strides(call.tensor(0)));
      copy_elements(laid_out, result);
      result = std::move(laid_out);
    }
    return results;
  };
}

void KernelTable::add(std::string_view op, Kernel kernel) {
  Kernel& entry = by_op_[op_named(op).index];
  if (entry) throw InternalError("{} has two kernels", op);
  entry = std::move(kernel);
}

const KernelTable& kernel_table() {
  static const KernelTable kTable = [] {
    KernelTable table;
    for (auto add_kernels :
         {add_activation_kernels, add_binary_kernels, add_copy_kernels, add_creation_kernels,
          add_gather_kernels, add_input_kernels, add_loss_kernels, add_matmul_kernels, add_movement_kernels,
          add_norm_kernels, add_reduction_kernels, add_scalar_kernels, add_scan_kernels, add_scatter_kernels,
          add_ternary_kernels, add_unary_kernels, add_view_kernels, add_window_kernels}) {
      add_kernels(table);
    }
    return table;
  }();
  return kTable;
}

}  // namespace diverge::eager
