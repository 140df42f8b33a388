#include "engine/autograd/history.h"

#include "engine/autograd/view_path.h"
#include "engine/core/error.h"

namespace diverge::autograd {

History::Entry History::find(Ref tensor) const {
  return tensor.id < static_cast<int>(entries_.size()) ? entries_[tensor.id] : Entry{};
}

History::Entry& History::entry(Ref tensor) {
  if (tensor.id >= static_cast<int>(entries_.size())) entries_.resize(tensor.id + 1);
  return entries_[tensor.id];
}

bool History::requires_grad(Ref tensor) const {
  return find(tensor).variable != kConstant || find(aliases_.base(tensor)).variable != kConstant;
}

void History::watch(Ref tensor, bool is_leaf) {
  if (!requires_grad(tensor)) {
    aliases_.make_base(tensor);
    define(tensor);
    entry(tensor).is_leaf = is_leaf;
  }
  const Variable variable = current(tensor);
  entry(tensor).source = variable;
}

Variable History::source(Ref tensor) {
  return find(tensor).source != kConstant ? find(tensor).source : current(tensor);
}

Variable History::current(Ref tensor) {
  const Entry known = find(tensor);
  const Ref base = aliases_.base(tensor);
  const Variable of_base = find(base).variable;
  if (base == tensor || of_base == kConstant) return known.variable;
  if (known.variable != kConstant && known.version == aliases_.version(tensor)) return known.variable;
  check_origin(tensor);
  const Variable variable = define(tensor);
  tape_.add_node({of_base}, {variable},
                 [&machine = machine_, calls = aliases_.path(tensor)](const Args& gradients) {
                   return Args{ViewPath(machine, calls).spread({machine, gradients[0]})};
                 });
  return variable;
}

Variable History::define(Ref tensor) {
  const Variable variable = tape_.add_variable(tensor);
  assign(tensor, variable);
  return variable;
}

void History::assign(Ref tensor, Variable variable) {
  entry(tensor).variable = variable;
  entry(tensor).version = aliases_.version(tensor);
}

void History::check_origin(Ref view) const {
  switch (aliases_.origin(view)) {
    case ViewOrigin::Ordinary: return;
    case ViewOrigin::OneOfSeveral:
      throw InvalidProgram("a view from an op that returns several, or its base, was written in place");
    case ViewOrigin::NoGrad:
      throw InvalidProgram("a view that was made under no_grad, or its base, was written in place");
    case ViewOrigin::CustomFunction:
      throw InvalidProgram("a view that a custom op returned, or its base, was written in place");
  }
}

void History::check_writable(Ref tensor) const {
  if (aliases_.base(tensor) != tensor) check_origin(tensor);
  if (is_leaf_or_view_of_leaf(tensor)) {
    throw InvalidProgram("a leaf that requires grad, or a view of one, cannot be written in place");
  }
  // PyTorch takes a view for a leaf if it has not been read since its base came to require grad. Like a
  // version check, this is bookkeeping that a compiled graph cannot see for its arguments, and it is worded
  // as one.
  if (is_unread_view(tensor)) {
    throw InvalidProgram(
        "the base of a view was modified by an inplace operation, so the view counts as a leaf");
  }
}

void History::overwrite(Ref tensor, Variable value) {
  const Ref base = aliases_.base(tensor);
  if (base == tensor) return assign(tensor, value);
  const Variable before = find(base).variable;
  tape_.add_node({value, before}, {define(base)},
                 [&machine = machine_, calls = aliases_.path(tensor), before](const Args& gradients) {
                   const ViewPath path(machine, calls);
                   const Term gradient(machine, gradients[0]);
                   return Args{path.inside(gradient),
                               before == kConstant ? Arg() : path.outside(gradient).arg()};
                 });
  current(tensor);
}

}  // namespace diverge::autograd
