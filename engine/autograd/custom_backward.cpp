#include "engine/autograd/custom_backward.h"

#include <algorithm>

#include "engine/ir/interpreter.h"

namespace diverge::autograd {
namespace {

// The arguments that `backward` mentions, which are those that have to be saved for it.
Args saved_arguments(const Function& backward, const Args& args) {
  Args saved;
  const auto note = [&](const Arg& value) {
    if (value.ref().id < static_cast<int>(args.size())) saved.push_back(args[value.ref().id]);
  };
  for_each_node(backward.body, [&](const Node& node) {
    for_each_ref(node.args, note);
    for (const Block& block : node.blocks) for_each_ref(block.results, note);
  });
  for_each_ref(backward.body.results, note);
  return saved;
}

// One value for each result of the schema: a list for a `Tensor[]`, and zeros where there is no gradient.
Args gradient_arguments(Machine& machine, const Schema& schema, const Call& call, const Args& gradients) {
  Args flat;
  for (size_t i = 0; i < gradients.size(); ++i) {
    const bool missing = gradients[i].is_none() && is_tensor(machine, call.results[i]);
    flat.push_back(missing ? emit(machine, "zeros_like", {call.results[i]}) : gradients[i]);
  }
  const bool one_list = schema.returns.size() == 1 && schema.returns[0].list;
  return one_list ? Args{Arg(flat)} : flat;
}

// Appends a gradient or None for each Ref in `argument`.
void unpack_slot(const Machine& machine, const SchemaParam& param, const Arg& argument, const Arg& slot,
                 Args& gradients) {
  if (const Args* items = argument.get_if<Args>()) {
    if (!slot.is_none() && (!slot.is<Args>() || slot.list().size() != items->size())) {
      throw InvalidProgram("the gradient for {} must be a list of {} items", param.name, items->size());
    }
    for (size_t i = 0; i < items->size(); ++i) {
      unpack_slot(machine, param, (*items)[i], slot.is_none() ? slot : slot.list()[i], gradients);
    }
    return;
  }
  if (!slot.is_none() && !(is_tensor(machine, argument) && is_tensor(machine, slot))) {
    throw InvalidProgram("the gradient for {} must be None, or a tensor for a tensor", param.name);
  }
  if (argument.is<Ref>()) gradients.push_back(slot);
}

}  // namespace

Args custom_backward(Machine& machine, const Program& program, const CustomOp& op, const Call& call,
                     const Args& gradients, const std::vector<Ref>& overwritten) {
  const Schema& schema = op.schema;
  if (!op.backward) throw InvalidProgram("the custom op {} has no backward", schema.name);
  const Args saved = saved_arguments(*op.backward, call.args);
  for_each_ref(saved, [&](const Arg& tensor) {
    if (std::find(overwritten.begin(), overwritten.end(), tensor.ref()) != overwritten.end()) {
      throw InvalidProgram("a tensor that the backward of {} needs was modified by an inplace operation",
                           schema.name);
    }
  });

  Args args = call.args;
  for (Arg& gradient : gradient_arguments(machine, schema, call, gradients))
    args.push_back(std::move(gradient));
  if (static_cast<int>(args.size()) != op.backward->arity) {
    throw InvalidProgram("the backward of {} takes {} values, but there are {} arguments and gradients",
                         schema.name, op.backward->arity, args.size());
  }
  const Args slots = interpret(program, *op.backward, args, machine);
  if (slots.size() != call.args.size()) {
    throw InvalidProgram("the backward of {} returned {} gradients, but the op has {} parameters",
                         schema.name, slots.size(), call.args.size());
  }
  Args by_ref;
  for (size_t i = 0; i < slots.size(); ++i)
    unpack_slot(machine, schema.params.at(i), call.args[i], slots[i], by_ref);
  return by_ref;
}

}  // namespace diverge::autograd
