#include "engine/eager/evaluator.h"

#include "engine/eager/destination.h"
#include "engine/eager/device/device.h"
#include "engine/ir/interpreter.h"

namespace diverge::eager {
namespace {

bool has_pair(const Evaluator& evaluator, const Args& args) {
  bool found = false;
  for_each_ref(args, [&](const Arg& arg) { found = found || evaluator.tensor(arg.ref()).twin; });
  return found;
}

// Makes each tensor of `first` a pair with its counterpart. A Python scalar is the first component's.
void join_components(const Call& call, Results& first, Results second) {
  const std::span<Tensor> firsts = tensors_in(first);
  const std::span<Tensor> seconds = tensors_in(second);
  call.require(firsts.size() == seconds.size(), "the components of a pair give different kinds of result");
  for (size_t i = 0; i < firsts.size(); ++i) {
    call.require(firsts[i].sizes == seconds[i].sizes, "the components of a pair give different sizes");
    firsts[i].twin = std::make_shared<const Tensor>(std::move(seconds[i]));
  }
}

// Ops such as `requires_grad`, whose kernels return their operand with an annotation added.
bool is_annotation(const Op& op) { return op.family == Family::Input && op.results == 0; }

// Whether the kernel sees a pair as one tensor.
bool takes_whole_pairs(const Op& op) { return !op.is_tensor_op(); }

void write_result(const Call& call, const Arg& target, const Tensor& result) {
  const Tensor& destination = call.tensor_of(target);
  check_destination(call, destination, result);
  if (result.twin && !destination.twin)
    throw Unsupported("{}: a pair is written to a plain tensor", call.op().name);
  if (result.twin) call.require(!destination.twin->is_zero(), "a zero tensor is immutable");
  copy_elements(destination, result);
  if (result.twin) copy_elements(*destination.twin, *result.twin);
}

}  // namespace

Arg Evaluator::insert(const Value& value) {
  return std::visit(
      [&]<class T>(const T& content) -> Arg {
        if constexpr (std::is_same_v<T, Tensor>) {
          return keep(content);
        } else {
          return content;
        }
      },
      value);
}

Ref Evaluator::keep(Tensor tensor) {
  tensors_.push_back(std::move(tensor));
  return Ref{static_cast<int>(tensors_.size()) - 1};
}

Value Evaluator::value(const Arg& arg) const {
  if (arg.is_none()) return None{};
  if (arg.is<bool>()) return arg.boolean();
  if (arg.is<int64_t>()) return arg.integer();
  if (arg.is<double>()) return arg.number();
  return tensor(arg.ref());
}

Args Evaluator::apply(const Op& op, Form form, const Args& args) {
  const Kernel* kernel = kernel_table().find(op);
  if (kernel == nullptr) throw InternalError("{} has no eager kernel", op.name);
  if (args.size() != op.params.size() + (form == Form::Out ? 1 : 0)) {
    throw InternalError("{} got {} arguments", op.name, args.size());
  }
  const auto run = [&](const Call& one) {
    std::optional<Results> offloaded = device_ != nullptr ? device_->run(one) : std::nullopt;
    return offloaded ? std::move(*offloaded) : (*kernel)(one);
  };
  const Call call(*this, op, args, Component::First, form);
  Results results = run(call);
  if (!takes_whole_pairs(op) && has_pair(*this, args)) {
    join_components(call, results, run(Call(*this, op, args, Component::Second, form)));
  }

  if (form != Form::Functional) {
    if (const Arg* itself = std::get_if<Arg>(&results)) results = tensor(itself->ref());
    write_result(call, form == Form::Out ? args.back() : args.front(), std::get<Tensor>(results));
    return {};
  }
  if (is_annotation(op)) {
    tensor(args.front().ref()) = std::move(std::get<Tensor>(results));
    return {};
  }
  Args values;
  if (Arg* plain = std::get_if<Arg>(&results)) values.push_back(std::move(*plain));
  for (Tensor& result : tensors_in(results)) values.emplace_back(keep(std::move(result)));
  return values;
}

Args Evaluator::apply_custom(const Program& program, const CustomOp& op, const Args& args) {
  if (op.kernel) {
    std::vector<Value> operands;
    for (const Arg& arg : flatten(args)) operands.push_back(value(arg));
    Args results;
    for (const Value& result : op.kernel(operands)) results.push_back(insert(result));
    return results;
  }
  return flatten(interpret(program, op.body, args, *this));
}

OperandType Evaluator::type(Ref value) const {
  const Tensor& operand = tensor(value);
  return {operand.dtype, operand.rank() == 0 ? Tier::ZeroDim : Tier::Dimensioned};
}

bool Evaluator::decide(const Arg& condition) {
  if (!condition.is<Ref>()) return condition.number() != 0;
  const Tensor& operand = tensor(condition.ref());
  if (operand.numel() != 1)
    throw InvalidProgram("a tensor of {} elements has no truth value", operand.numel());
  return load<Complex>(operand).front() != 0.0;
}

bool has_kernel(const Op& op) { return kernel_table().find(op) != nullptr; }

}  // namespace diverge::eager
