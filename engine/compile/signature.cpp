#include "engine/compile/signature.h"

#include <algorithm>

namespace diverge::compile {
namespace {

bool same_geometry(const Tensor& a, const Tensor& b) {
  return a.sizes == b.sizes && a.strides == b.strides && a.offset == b.offset;
}

// Whether one view op, applied to each component of the base, gives the argument and its gradient.
bool can_replay(const Tensor& view, bool base_requires_grad) {
  const Tensor& base = *view.base;
  if (view.dtype != base.dtype || view.requires_grad != base_requires_grad) return false;
  if (!view.twin || !base.twin) return !view.twin && !base.twin;
  return same_geometry(view, *view.twin) && same_geometry(base, *base.twin);
}

bool shares_storage(const std::vector<Argument>& arguments, const Tensor& tensor) {
  return std::any_of(arguments.begin(), arguments.end(), [&](const Argument& argument) {
    const Tensor* other = std::get_if<Tensor>(&argument.value);
    return other != nullptr && other != &tensor && other->storage == tensor.storage;
  });
}

}  // namespace

FunctionTraits traits_of(const Program& program) {
  FunctionTraits traits;
  for_each_node(program.function.body, [&](const Node& node) {
    const std::string_view op = node.op != nullptr ? node.op->name : "";
    traits.reads_bases |= op == "base";
    traits.may_write |= node.form != Form::Functional || node.kind == NodeKind::Custom || op == "setitem";
  });
  return traits;
}

CallInputs::CallInputs(const std::vector<Argument>& arguments, FunctionTraits traits)
    : arguments_(arguments) {
  const bool differentiates = std::any_of(arguments.begin(), arguments.end(), [](const Argument& argument) {
    return std::holds_alternative<Tensor>(argument.value) && std::get<Tensor>(argument.value).requires_grad;
  });
  for (int position = 0; position < arguments.size(); ++position) {
    const Argument& argument = arguments[position];
    signature_.kinds.push_back(static_cast<int>(argument.value.index()));
    const Tensor* tensor = std::get_if<Tensor>(&argument.value);
    if (tensor == nullptr) continue;
    Slot slot{.argument = position, .requires_grad = tensor->requires_grad, .is_leaf = argument.is_leaf};
    // A write through one argument changes the history of every other view of its base.
    const bool entangled = differentiates && traits.may_write && shares_storage(arguments, *tensor);
    if (tensor->base && (traits.reads_bases || entangled)) {
      Slot base = slot;
      base.of_base = true;
      base.requires_grad = argument.base_requires_grad;
      slot.base = add(*tensor->base, base, argument.base_identity);
      slot.is_replayed = can_replay(*tensor, argument.base_requires_grad);
    }
    add(*tensor, slot, argument.identity);
  }
}

int CallInputs::add(const Tensor& tensor, Slot slot, int identity) {
  if (tensor.twin) {
    slot.twin = add(*tensor.twin, {.argument = slot.argument, .of_base = slot.of_base, .of_twin = true}, -1);
  }
  const int position = static_cast<int>(tensors_.size());
  slot.dtype = tensor.dtype;
  slot.rank = tensor.rank();
  slot.is_zero = tensor.is_zero();
  slot.storage = position;
  for (int earlier = position - 1; earlier >= 0; --earlier) {
    if (tensors_[earlier]->storage == tensor.storage) slot.storage = earlier;
    if (identity >= 0 && identities_[earlier] == identity) slot.same_as = earlier;
  }
  signature_.slots.push_back(slot);
  tensors_.push_back(&tensor);
  identities_.push_back(identity);
  return position;
}

int64_t CallInputs::read(const symbolic::Source& source) const {
  using enum symbolic::Source::Property;
  const diverge::Value& value = arguments_[source.argument].value;
  if (source.property == Value) return std::get<int64_t>(value);
  const Tensor* tensor = &std::get<Tensor>(value);
  if (source.of_base) tensor = tensor->base.get();
  if (source.of_twin) tensor = tensor->twin.get();
  switch (source.property) {
    case Size: return tensor->sizes[source.dim];
    case Stride: return tensor->strides[source.dim];
    case Offset: return tensor->offset;
    default: return tensor->storage->size / element_size(tensor->dtype);
  }
}

}  // namespace diverge::compile
