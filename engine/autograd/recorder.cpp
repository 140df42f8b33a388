#include "engine/autograd/recorder.h"

#include <algorithm>
#include <utility>

#include "engine/autograd/custom_backward.h"
#include "engine/autograd/history.h"
#include "engine/core/error.h"

namespace diverge::autograd {
namespace {

template <class T>
bool contains(const std::vector<T>& items, const T& item) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

std::vector<Ref> refs_in(const Args& args) {
  std::vector<Ref> refs;
  for_each_ref(args, [&](const Arg& arg) { refs.push_back(arg.ref()); });
  return refs;
}

// An argument that requires grad.
struct Operand {
  Ref tensor;
  Position position;
};

}  // namespace

struct Recorder::State {
  explicit State(Machine& inner) : machine(inner), tape(inner), history(inner, tape, aliases) {}

  bool is_recording() const { return grad_enabled && !tape.empty(); }
  bool any_requires_grad(const std::vector<Ref>& tensors) const {
    return std::any_of(tensors.begin(), tensors.end(),
                       [&](Ref tensor) { return history.requires_grad(tensor); });
  }
  std::vector<Variable> variables_of(const std::vector<Ref>& tensors);
  std::vector<Variable> variables_of(const std::vector<Operand>& operands);
  std::vector<Variable> define_all(const Args& results);
  std::vector<Operand> differentiated_operands(const Op& op, const Args& args) const;
  Pullback pullback_of(Call call, const Snapshot& of_args, std::vector<Operand> operands);
  void note_views(const Op& op, const Args& args, const Args& results);

  Args compute(Recorder& recorder, const Op& op, const Args& args);
  Args write_in_place(const Op& op, const Args& args);
  Args write_out(const Op& op, const Args& args);
  Args base_of(const Op& op, Ref view);

  Machine& machine;
  Tape tape;
  Aliases aliases;
  History history;
  bool grad_enabled = true;
};

std::vector<Variable> Recorder::State::variables_of(const std::vector<Ref>& tensors) {
  std::vector<Variable> variables;
  for (Ref tensor : tensors) variables.push_back(history.current(tensor));
  return variables;
}

std::vector<Variable> Recorder::State::variables_of(const std::vector<Operand>& operands) {
  std::vector<Variable> variables;
  for (const Operand& operand : operands) variables.push_back(history.current(operand.tensor));
  return variables;
}

std::vector<Variable> Recorder::State::define_all(const Args& results) {
  std::vector<Variable> variables;
  for (const Arg& result : results) {
    variables.push_back(is_tensor(machine, result) ? history.define(result.ref()) : kConstant);
  }
  return variables;
}

std::vector<Operand> Recorder::State::differentiated_operands(const Op& op, const Args& args) const {
  std::vector<Operand> operands;
  const Derivative& derivative = derivative_of(op);
  if (!derivative.exists()) return operands;
  const auto consider = [&](const Arg& arg, Position position) {
    if (!arg.is<Ref>() || !history.requires_grad(arg.ref()) || contains(derivative.ignored, position.param))
      return;
    if (contains(derivative.rejected, position.param)) {
      throw InvalidProgram("{} is not differentiable with respect to {}", op.name,
                           op.params[position.param].name);
    }
    operands.push_back({arg.ref(), position});
  };
  for (int param = 0; param < static_cast<int>(op.params.size()); ++param) {
    consider(args[param], {param, 0});
    if (op.params[param].kind != ParamKind::Tensors) continue;
    int item = 0;
    for (const Arg& tensor : args[param].list()) consider(tensor, {param, item++});
  }
  return operands;
}

Pullback Recorder::State::pullback_of(Call call, const Snapshot& of_args, std::vector<Operand> operands) {
  const Snapshot of_results(aliases, call.results);
  return [this, call = std::move(call), operands = std::move(operands), of_args,
          of_results](const Args& gradients) {
    const Overwritten overwritten{of_args.overwritten(aliases), of_results.overwritten(aliases)};
    const Formula formula = derivative_of(*call.op).formula;
    Args of_operands;
    for (const Operand& operand : operands) {
      of_operands.push_back(formula({machine, call, gradients, overwritten, operand.position}));
    }
    return of_operands;
  };
}

void Recorder::State::note_views(const Op& op, const Args& args, const Args& results) {
  if (op.aliasing == Aliasing::Fresh) return;
  if (op.aliasing == Aliasing::MaybeView && emit(machine, "base", {results[0]}).is_none()) return;
  if (!op.differentiable) return aliases.add_detached(results[0].ref(), args[0].ref());
  const ViewOrigin origin = !grad_enabled             ? ViewOrigin::NoGrad
                            : op.results == kVariadic ? ViewOrigin::OneOfSeveral
                                                      : ViewOrigin::Ordinary;
  const auto call = std::make_shared<const Call>(Call{&op, args, results});
  for (const Arg& view : results) aliases.add_view(view.ref(), call, origin);
  // As in PyTorch, such a view requires grad if its base does, but its gradient goes nowhere.
  if (!grad_enabled && history.requires_grad(args[0].ref())) define_all(results);
}

Args Recorder::State::compute(Recorder& recorder, const Op& op, const Args& args) {
  Args results = machine.apply(op, Form::Functional, args);
  if (results.empty() || (op.aliasing != Aliasing::Fresh && results[0] == args[0])) return results;
  note_views(op, args, results);
  const DType dtype = type_of(machine, results[0]).dtype;
  // Where `to` drops the gradient of an integer result, a sum or a product that is asked for one raises.
  const bool refused = derivative_of(op).refused.contains(dtype);
  if (!is_recording() || (!is_inexact(dtype) && !refused)) return results;
  std::vector<Operand> operands = differentiated_operands(op, args);
  if (operands.empty()) return results;
  if (refused) {
    throw InvalidProgram("{} is not differentiable for a {} result", op.name, name(dtype));
  }
  if (const Expansion expansion = derivative_of(op).expansion) {
    std::vector<Term> terms;
    for (const Arg& arg : args) terms.emplace_back(recorder, arg);
    history.assign(results[0].ref(), history.current(expansion(terms).arg().ref()));
    return results;
  }
  std::vector<Variable> inputs = variables_of(operands);
  tape.add_node(std::move(inputs), define_all(results),
                pullback_of({&op, args, results}, Snapshot(aliases, args), std::move(operands)));
  return results;
}

Args Recorder::State::write_in_place(const Op& op, const Args& args) {
  const Ref target = args[0].ref();
  const bool recorded = is_recording() && derivative_of(op).exists() &&
                        is_inexact(machine.type(target).dtype) && any_requires_grad(refs_in(args));
  if (!recorded) {
    machine.apply(op, Form::InPlace, args);
    aliases.count_write(target);
    return {};
  }
  history.check_writable(target);
  std::vector<Operand> operands = differentiated_operands(op, args);
  std::vector<Variable> inputs = variables_of(operands);
  Call call{&op, args, {target}};
  call.args[0] = emit(machine, "clone", {target});
  const Snapshot before(aliases, call.args);
  machine.apply(op, Form::InPlace, args);
  aliases.count_write(target);
  const Variable value = tape.add_variable(target);
  tape.add_node(std::move(inputs), {value}, pullback_of(std::move(call), before, std::move(operands)));
  history.overwrite(target, value);
  return {};
}

Args Recorder::State::write_out(const Op& op, const Args& args) {
  const Ref target = args.back().ref();
  if (is_recording() && op.differentiable && any_requires_grad(refs_in(args))) {
    throw InvalidProgram("{}: an out= form cannot be differentiated, but an argument requires grad", op.name);
  }
  machine.apply(op, Form::Out, args);
  aliases.count_write(target);
  return {};
}

// The base has to be the very tensor that gradients are recorded for, not another alias of it.
Args Recorder::State::base_of(const Op& op, Ref view) {
  const Ref root = aliases.root(view);
  Args outer = machine.apply(op, Form::Functional, {root});
  if (outer[0].is_none()) return root == view ? outer : Args{root};
  if (aliases.root(outer[0].ref()) == outer[0].ref() && !history.requires_grad(outer[0].ref())) {
    aliases.add_detached(outer[0].ref(), root);
  }
  return outer;
}

Recorder::Recorder(Machine& inner) : MachineLayer(inner), state_(std::make_unique<State>(inner)) {}
Recorder::~Recorder() = default;

Args Recorder::apply(const Op& op, Form form, const Args& args) {
  if (form == Form::InPlace) return state_->write_in_place(op, args);
  if (form == Form::Out) return state_->write_out(op, args);
  if (op.is_tensor_op()) return state_->compute(*this, op, args);
  if (op.name == "base") return state_->base_of(op, args[0].ref());
  Args results = inner().apply(op, form, args);
  if (op.name == "requires_grad") watch(args[0].ref(), true);
  return results;
}

Args Recorder::apply_custom(const Program& program, const CustomOp& op, const Args& args) {
  State& state = *state_;
  const std::vector<Ref> operands = refs_in(args);
  const bool recorded = state.is_recording() && state.any_requires_grad(operands);
  std::vector<Variable> inputs = recorded ? state.variables_of(operands) : std::vector<Variable>{};
  Args results = inner().apply_custom(program, op, args);
  for (size_t i = 0; i < args.size(); ++i) {
    if (!op.schema.params[i].type.written) continue;
    for (Ref written : refs_in({Arg(args[i])})) state.aliases.count_write(written);
  }
  if (!recorded) return results;

  // An argument that comes back as a result keeps its own gradient, so the result has to be another tensor.
  for (Arg& result : results) {
    if (!is_tensor(*this, result) || !contains(operands, result.ref())) continue;
    const Op& view = op_named("expand");
    Call call{&view, {result, Term(inner(), result).sizes()}, {}};
    call.results = inner().apply(view, Form::Functional, call.args);
    result = call.results[0];
    state.aliases.add_view(result.ref(), std::make_shared<const Call>(std::move(call)),
                           ViewOrigin::CustomFunction);
  }
  state.tape.add_node(std::move(inputs), state.define_all(results),
                      [&state, &program, op, call = Call{nullptr, args, results},
                       snapshot = Snapshot(state.aliases, args)](const Args& gradients) {
                        return custom_backward(state.machine, program, op, call, gradients,
                                               snapshot.overwritten(state.aliases));
                      });
  return results;
}

bool Recorder::set_grad_enabled(bool enabled) {
  inner().set_grad_enabled(enabled);
  return std::exchange(state_->grad_enabled, enabled);
}

void Recorder::watch(Ref tensor, bool is_leaf) { state_->history.watch(tensor, is_leaf); }
bool Recorder::requires_grad(Ref tensor) const { return state_->history.requires_grad(tensor); }
bool Recorder::is_leaf_or_view_of_leaf(Ref tensor) const {
  return state_->history.is_leaf_or_view_of_leaf(tensor);
}

bool Recorder::is_unread_view(Ref tensor) const { return state_->history.is_unread_view(tensor); }

void Recorder::record_opaque(const std::vector<Ref>& inputs, const std::vector<Ref>& outputs,
                             Pullback pullback) {
  State& state = *state_;
  const bool recorded = state.is_recording() && state.any_requires_grad(inputs);
  std::vector<Variable> before = recorded ? state.variables_of(inputs) : std::vector<Variable>{};
  for (Ref output : outputs) {
    if (!contains(inputs, output)) continue;
    if (recorded) state.history.check_writable(output);
    state.aliases.count_write(output);
  }
  if (!recorded) return;
  std::vector<Variable> after;
  for (Ref output : outputs) after.push_back(state.tape.add_variable(output));
  state.tape.add_node(std::move(before), after, std::move(pullback));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (after[i] != kConstant) state.history.overwrite(outputs[i], after[i]);
  }
}

Args Recorder::gradients(const std::vector<Ref>& outputs, const Args& cotangents,
                         const std::vector<Ref>& sources) {
  const std::vector<Variable> ends = state_->variables_of(outputs);
  std::vector<Variable> starts;
  for (Ref source : sources) starts.push_back(state_->history.source(source));
  return state_->tape.backward(ends, cotangents, starts);
}

}  // namespace diverge::autograd
