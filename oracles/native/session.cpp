#include "oracles/native/session.h"

#include <algorithm>

#include "engine/ir/interpreter.h"
#include "engine/ir/term.h"
#include "oracles/native/schema_oracle.h"

namespace diverge::native {
namespace {

// Only to be called while an exception is being handled.
Failure current_failure() {
  try {
    throw;
  } catch (const SchemaViolation& error) {
    return {FailureKind::Schema, "SchemaViolation", error.what()};
  } catch (const BranchOnData& error) {
    return {FailureKind::Limitation, "BranchOnData",
            fmt::format("the program branches on data: {}", error.what())};
  } catch (const DataDependent& error) {
    return {FailureKind::DataDependent, "DataDependent", error.what()};
  } catch (const compile::Declined& error) {
    return {FailureKind::Limitation, "Declined", error.what()};
  } catch (const Unsupported& error) {
    return {FailureKind::Limitation, "Unsupported", error.what()};
  } catch (const InvalidProgram& error) {
    return {FailureKind::Raised, "InvalidProgram", error.what()};
  } catch (const EnvironmentError&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw EnvironmentError("there is not enough memory to run the program");
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    const size_t end = message.find_first_of(" :");
    const bool names_pass = end != std::string_view::npos && message[end] == ':';
    return {FailureKind::Raised, "InternalError", std::string(message),
            std::string(names_pass ? message.substr(0, end) : "")};
  }
}

// Numbers the storages of one step in the order in which they are seen.
class Observer {
 public:
  explicit Observer(const Stack& stack) : stack_(stack) {}

  void add(const std::string& name, Role role, const Arg& arg) {
    if (!arg.is<Ref>()) return observations_.push_back({name, role, stack_.evaluator.value(arg)});
    const Tensor& tensor = stack_.evaluator.tensor(arg.ref());
    add(name, role, tensor, role == Role::Output && stack_.recorder.requires_grad(arg.ref()));
    if (role == Role::Input && tensor.base) add(name + ".base", role, *tensor.base, false);
  }

  std::vector<Observation> take() { return std::move(observations_); }

 private:
  void add(const std::string& name, Role role, const Tensor& tensor, bool requires_grad) {
    int storage = -1;
    if (tensor.numel() > 0 && !tensor.is_zero()) {
      storage = static_cast<int>(std::find(storages_.begin(), storages_.end(), tensor.storage.get()) -
                                 storages_.begin());
      if (storage == storages_.size()) storages_.push_back(tensor.storage.get());
    }
    observations_.push_back(
        {name, role, snapshot(tensor), tensor.strides, storage, requires_grad, tensor.offset});
    if (tensor.twin) add(name + ".b", role, *tensor.twin, requires_grad);
  }

  const Stack& stack_;
  std::vector<const Storage*> storages_;
  std::vector<Observation> observations_;
};

class Session {
 public:
  Session(const Program& program, const Stack& stack, compile::CompiledFunction* compiled)
      : program_(program), stack_(stack), compiled_(compiled) {}

  std::vector<Observation> operator()(const CallStep& step) {
    calls_.emplace_back();
    Call call;
    Environment environment(step.setup.value_count);
    for (const Node& node : step.setup.body.nodes) {
      interpret_node(program_, node, environment, stack_.top);
      if (node.op != nullptr && node.op->name == "requires_grad")
        call.leaves.push_back(resolve(node.args, environment)[0].ref());
    }
    call.arguments = resolve(step.setup.body.results, environment);
    call.outputs = compiled_ != nullptr
                       ? call_compiled(call.arguments)
                       : flatten(interpret(program_, program_.function, call.arguments, stack_.top));
    calls_.back() = std::move(call);
    return observe(*calls_.back());
  }

  std::vector<Observation> operator()(const BackwardStep& step) {
    const std::optional<Call>& call = calls_.at(step.call);
    if (!call) return {};
    std::vector<Ref> outputs;
    Args cotangents;
    for (size_t i = 0; i < call->outputs.size(); ++i) {
      const Arg& output = call->outputs[i];
      if (!output.is<Ref>() || !stack_.recorder.requires_grad(output.ref())) continue;
      outputs.push_back(output.ref());
      cotangents.push_back(
          cotangent(Term(stack_.recorder, output), step.cotangent, step.seed + static_cast<int64_t>(i)));
    }
    const Args gradients = stack_.recorder.gradients(outputs, cotangents, call->leaves);
    Observer observer(stack_);
    for (size_t i = 0; i < gradients.size(); ++i) {
      const Arg gradient =
          gradients[i].is_none() ? emit(stack_.evaluator, "zeros_like", {call->leaves[i]}) : gradients[i];
      // A gradient is a pair if its leaf is, whatever it has passed through.
      Tensor observed = stack_.evaluator.tensor(gradient.ref());
      if (!stack_.evaluator.tensor(call->leaves[i]).twin) {
        observed.twin.reset();
      } else if (!observed.twin) {
        observed.twin = std::make_shared<const Tensor>(observed);
      }
      observer.add(fmt::format("grad{}", i), Role::Gradient, stack_.evaluator.insert(observed));
    }
    return observer.take();
  }

  std::vector<Observation> operator()(const WriteStep& step) {
    const std::optional<Call>& call = calls_.at(step.call);
    if (!call) return {};
    const Args& candidates = step.side == Side::Input ? call->arguments : call->outputs;
    if (step.index >= candidates.size() || !candidates[step.index].is<Ref>())
      throw InvalidProgram("write: there is no such tensor");
    const Arg& target = candidates[step.index];
    const bool is_bool = stack_.top.type(target.ref()).dtype == DType::Bool;
    const Node write{
        .op = &op_named(is_bool ? "logical_not" : "add"), .form = Form::InPlace, .mode = no_grad_mode()};
    apply_node(program_, write, is_bool ? Args{target} : with_defaults(*write.op, {target, 1}), stack_.top);
    return observe(*call);
  }

  std::vector<Observation> operator()(const RestartStep& /*step*/) {
    if (compiled_ != nullptr) compiled_->restart();
    return {};
  }

 private:
  struct Call {
    Args arguments, outputs;
    std::vector<Ref> leaves;
  };

  static Arg cotangent(const Term& output, Cotangent kind, int64_t seed) {
    const Args sizes = output.sizes();
    const DType dtype = output.dtype();
    const auto make = [&](std::string_view op, Args args) {
      return output.with(emit(output.machine(), op, std::move(args)));
    };
    if (kind == Cotangent::Ones) return make("ones", {sizes, dtype});
    if (kind == Cotangent::Expanded) return make("full", {Args{}, 0.5, dtype}).op("expand", {sizes});
    const Term values = make("integers", {sizes, dtype, -8, 9, seed}) * 0.25;
    if (kind == Cotangent::Random) return values;
    Args reversed;
    for (int dim = output.rank() - 1; dim >= 0; --dim) reversed.emplace_back(dim);
    return values.op("permute", {reversed}).op("contiguous").op("permute", {reversed});
  }

  std::vector<Observation> observe(const Call& call) const {
    Observer observer(stack_);
    for (size_t i = 0; i < call.outputs.size(); ++i)
      observer.add(fmt::format("out{}", i), Role::Output, call.outputs[i]);
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      if (call.arguments[i].is<Ref>()) observer.add(fmt::format("in{}", i), Role::Input, call.arguments[i]);
    }
    return observer.take();
  }

  Args call_compiled(const Args& args) {
    std::vector<compile::Argument> arguments;
    std::vector<Ref> sources;
    std::vector<size_t> source_slots;
    const auto track = [&](Ref tensor, size_t slot) {
      if (!stack_.recorder.requires_grad(tensor)) return false;
      sources.push_back(tensor);
      source_slots.push_back(slot);
      return true;
    };
    for (const Arg& arg : args) {
      compile::Argument argument{stack_.evaluator.value(arg)};
      if (auto* tensor = std::get_if<Tensor>(&argument.value)) {
        tensor->requires_grad = track(arg.ref(), arguments.size());
        argument.is_leaf = !tensor->requires_grad || stack_.recorder.is_leaf_or_view_of_leaf(arg.ref());
        argument.identity = arg.ref().id;
        if (const Arg base = tensor->base ? emit(stack_.recorder, "base", {arg}) : Arg(); !base.is_none()) {
          argument.base_identity = base.ref().id;
          argument.base_requires_grad = track(base.ref(), args.size() + arguments.size());
        }
      }
      arguments.push_back(std::move(argument));
    }
    compile::CallResult result = compiled_->call(arguments);

    Args outputs;
    std::vector<Ref> differentiable;
    std::vector<size_t> output_slots;
    for (const Value& value : result.outputs) {
      outputs.push_back(stack_.evaluator.insert(value));
      if (const auto* tensor = std::get_if<Tensor>(&value); tensor == nullptr || !tensor->requires_grad)
        continue;
      differentiable.push_back(outputs.back().ref());
      output_slots.push_back(outputs.size() - 1);
    }
    if (differentiable.empty()) return outputs;
    auto pullback = [&evaluator = stack_.evaluator, backward = std::move(result.backward), source_slots,
                     output_slots, count = outputs.size()](const Args& incoming) {
      std::vector<Value> cotangents(count);
      for (size_t i = 0; i < incoming.size(); ++i) cotangents[output_slots[i]] = evaluator.value(incoming[i]);
      const std::vector<Value> gradients = backward(cotangents);
      Args outgoing;
      for (size_t slot : source_slots) outgoing.push_back(evaluator.insert(gradients.at(slot)));
      return outgoing;
    };
    stack_.recorder.record_opaque(sources, differentiable, std::move(pullback));
    return outputs;
  }

  const Program& program_;
  const Stack& stack_;
  compile::CompiledFunction* compiled_;
  std::vector<std::optional<Call>> calls_;  // nothing for a call that failed
};

}  // namespace

Trace run_steps(const Program& program, const Stack& stack, compile::CompiledFunction* compiled) {
  Session session(program, stack, compiled);
  Trace trace(program.steps.size());
  for (size_t i = 0; i < trace.size(); ++i) {
    try {
      trace[i].observations = std::visit(session, program.steps[i]);
    } catch (const std::exception&) {
      trace[i].failure = current_failure();
    }
  }
  return trace;
}

Trace run_eagerly(const Program& program, eager::Device* device) {
  eager::Evaluator evaluator(device);
  SchemaOracle oracle(evaluator);
  autograd::Recorder recorder(oracle);
  return run_steps(program, {evaluator, recorder, recorder});
}

std::vector<Value> run_library_call(const Program& program, const Node& call,
                                    const std::vector<Value>& operands, eager::Device* device) {
  eager::Evaluator evaluator(device);
  Environment environment;
  for (const Value& operand : operands) environment.push_back(evaluator.insert(operand));
  std::vector<Value> results;
  for (const Arg& result : apply_node(program, call, resolve(call.args, environment), evaluator))
    results.push_back(evaluator.value(result));
  return results;
}

}  // namespace diverge::native
