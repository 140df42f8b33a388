// Ops that copy, convert or overwrite a whole tensor.
#include "engine/eager/kernel.h"

namespace diverge::eager {
namespace {

Tensor copy_with(const Tensor& source, DType dtype, const Sizes& strides) {
  Tensor result = allocate(dtype, source.sizes, strides);
  copy_elements(result, source);
  return result;
}

Sizes format_strides(const Tensor& tensor, const std::string& format) {
  if (format == "channels_last") return channels_last_strides(tensor.sizes);
  return format == "contiguous_format" ? contiguous_strides(tensor.sizes) : preserved_strides(tensor);
}

Tensor clone(const Call& call) {
  const Tensor& input = call.tensor(0);
  return copy_with(input, input.dtype, format_strides(input, call[1].text()));
}

Results contiguous(const Call& call) {
  const Tensor& input = call.tensor(0);
  const bool already = call[1].text() == "channels_last"
                           ? has_layout(input, channels_last_strides(input.sizes))
                           : input.is_contiguous();
  if (already) return call[0];
  return clone(call);
}

Results to(const Call& call) {
  const Tensor& input = call.tensor(0);
  if (!call[2].boolean() && call[1].dtype() == input.dtype) return call[0];
  return copy_with(input, call.result_type(), preserved_strides(input));
}

// What the first operand would hold after `source` was copied into it.
Tensor overwritten(const Call& call, const Tensor& source) {
  const Tensor& input = call.tensor(0);
  return copy_with(broadcast_to(source, input.sizes), input.dtype, preserved_strides(input));
}

Tensor fill_value(const Call& call) {
  const Tensor value = call.operand(1, call.result_type());
  call.require(value.rank() == 0, "the value must be 0-d");
  return overwritten(call, value);
}

Tensor fill_diagonal(const Call& call) {
  const Tensor& input = call.tensor(0);
  call.require(input.rank() >= 2, "the input needs at least 2 dimensions");
  Tensor result = overwritten(call, input);
  Tensor main_diagonal = result;
  while (main_diagonal.rank() > 1) {
    call.require(input.rank() == 2 || main_diagonal.sizes[0] == main_diagonal.sizes[1],
                 "beyond 2 dimensions, all sizes must be equal");
    main_diagonal = moved_dim(diagonal(main_diagonal, 0, 0, 1), main_diagonal.rank() - 2, 0);
  }
  fill(main_diagonal, call[1]);
  return result;
}

}  // namespace

void add_copy_kernels(KernelTable& table) {
  table.add("clone", clone);
  table.add("contiguous", contiguous);
  table.add("to", to);
  table.add("copy", [](const Call& call) { return overwritten(call, call.tensor(1)); });
  table.add("fill", fill_value);
  table.add("zero", [](const Call& call) { return overwritten(call, zero_tensor(call.result_type(), {})); });
  table.add("fill_diagonal", fill_diagonal);
}

}  // namespace diverge::eager
