// The function is interpreted over a Recorder over a Tracer, so that asking for gradients traces the backward
// into the same graph. The graph computes only contents: outputs are rebuilt as views afterwards, which is
// how they come to alias the inputs and each other as they do eagerly.
#include <algorithm>
#include <map>
#include <utility>

#include "engine/compile/capture/inputs.h"
#include "engine/ir/interpreter.h"

namespace diverge::compile {
namespace {

// Gradient formulas need literal flags and dimensions just as rules do, so they are specialized above the
// Recorder.
class LiteralLayer final : public MachineLayer {
 public:
  LiteralLayer(Machine& inner, Builder& builder) : MachineLayer(inner), builder_(builder) {}

  Args apply(const Op& op, Form form, const Args& args) override {
    const std::optional<Args> settled = builder_.with_literals(op, args);
    return inner().apply(op, form, settled ? *settled : args);
  }

 private:
  Builder& builder_;
};

class Capture {
 public:
  explicit Capture(Compilation& compilation)
      : compilation_(compilation),
        joint_(compilation.joint),
        graph_(joint_.graph),
        interface_(compilation.unit.interface),
        machines_(compilation) {}

  void run() {
    const Program& program = *compilation_.program;
    const TracedInputs inputs = trace_inputs(compilation_, machines_);
    LiteralLayer top(machines_.recorder, machines_.builder);
    const Args results = flatten(interpret(program, program.function, inputs.arguments, top));
    for (const Arg& result : results) interface_.outputs.push_back(output(result));
    for (const Arg& argument : inputs.arguments) decline_if_gradients_overlap(argument);
    write_back();
    joint_.forward_instructions = graph_.instructions.size();
    joint_.forward_outputs = graph_.outputs.size();
    interface_.results = static_cast<int>(graph_.outputs.size());
    compilation_.unit.forward_env = joint_.env;

    const ValueIds cotangents = inputs.sources.empty() ? ValueIds{} : try_backward(inputs, results);
    feed_storages();
    joint_.forward_inputs = graph_.inputs.size();
    graph_.inputs.insert(graph_.inputs.end(), cotangents.begin(), cotangents.end());
    const std::vector<int>& floats = machines_.builder.specialized_arguments();
    compilation_.specialized.insert(compilation_.specialized.end(), floats.begin(), floats.end());
  }

 private:
  int add_result(ValueId value) {
    graph_.outputs.push_back(value);
    return static_cast<int>(graph_.outputs.size()) - 1;
  }

  // What the value holds now, whatever is written to its storage later.
  int add_snapshot(ValueId value) {
    return add_result(graph_.add(prim::Reshape{}, {value}, graph_.type(value)));
  }

  View view_of(ValueId value) {
    const int storage = machines_.tracer.layout(value).storage;
    const StorageInfo& info = joint_.memory.storages[storage];
    View view{View::Home::Slot, info.slot, graph_.type(value).dtype, machines_.tracer.geometry(value)};
    if (info.slot >= 0) return view;
    view.home = info.is_zero ? View::Home::Zero : View::Home::Result;
    if (info.is_zero) return view;
    if (!results_.contains(storage))
      results_[storage] = add_result(permute_in_order(graph_, info.root, info.order));
    view.index = results_[storage];
    return view;
  }

  Output output(const Arg& result) {
    if (!result.is<Ref>()) {
      if (!result.is_none() && !result.is_number())
        throw InvalidProgram("cannot return {}", to_string(result));
      return {.literal = result};
    }
    if (const Expr* integer = machines_.builder.find_integer(result)) {
      const bool is_bool = graph_.type(result.ref().id).dtype == DType::Bool;
      return {.kind = is_bool ? Output::Kind::Bool : Output::Kind::Int, .integer = *integer};
    }
    if (const SymbolicFloat* real = machines_.builder.find_real(result)) {
      return {.kind = Output::Kind::Float,
              .components = {{View::Home::Result, add_result(real->tensor), DType::Float64, {}}}};
    }
    Output tensor{.kind = Output::Kind::Tensor,
                  .requires_grad = machines_.recorder.requires_grad(result.ref())};
    for (ValueId component : machines_.pairs.components(result.ref().id)) {
      tensor.components.push_back(view_of(component));
    }
    return tensor;
  }

  // The graph's history starts at its arguments, so it cannot know that a write to one element reaches
  // others.
  void decline_if_gradients_overlap(const Arg& argument) {
    if (!is_tensor(machines_.recorder, argument) || !machines_.recorder.requires_grad(argument.ref())) return;
    for (ValueId component : machines_.pairs.components(argument.ref().id)) {
      if (joint_.memory.storages[machines_.tracer.layout(component).storage].written.empty()) continue;
      const Geometry own = machines_.tracer.geometry(component);
      for (int dim = 0; dim < own.rank(); ++dim) {
        if (joint_.env.decide_or_false(eq(own.strides[dim], 0) && gt(own.sizes[dim], 1)))
          throw Declined("gradients flow through a write to an expanded argument");
      }
    }
  }

  void write_back() {
    for (const StorageInfo& storage : joint_.memory.storages) {
      if (storage.slot < 0) continue;
      for (ValueId window : storage.written)
        interface_.write_backs.push_back({add_snapshot(window), view_of(window)});
    }
  }

  Output gradient(const Arg& value) {
    if (value.is_none()) return {};
    Output tensor{.kind = Output::Kind::Tensor};
    for (ValueId component : machines_.pairs.components(value.ref().id)) {
      const TensorType type = graph_.type(component);
      View view{
          View::Home::Zero, 0, type.dtype, {type.sizes, contiguous_layout(joint_.env, type.sizes).strides}};
      if (!machines_.tracer.is_zero(Ref{component})) {
        view.home = View::Home::Result;
        view.index = add_snapshot(component) - interface_.results;
      }
      tensor.components.push_back(std::move(view));
    }
    return tensor;
  }

  ValueIds trace_backward(const TracedInputs& inputs, const Args& results) {
    std::vector<Ref> outputs;
    Args cotangents;
    ValueIds values;
    for (size_t i = 0; i < results.size(); ++i) {
      if (!interface_.outputs[i].requires_grad) continue;
      outputs.push_back(results[i].ref());
      values.push_back(graph_.add_value(graph_.type(outputs.back().id)));
      machines_.tracer.allocate(values.back(),
                                contiguous_layout(joint_.env, graph_.type(values.back()).sizes));
      cotangents.emplace_back(Ref{values.back()});
    }
    if (outputs.empty()) return {};
    std::vector<Ref> sources;
    for (int slot : inputs.sources) sources.push_back(Ref{inputs.values[slot]});
    const Args gradients = machines_.recorder.gradients(outputs, cotangents, sources);
    const size_t count = inputs.arguments.size();
    interface_.gradients.resize(2 * count);
    for (size_t i = 0; i < gradients.size(); ++i) {
      const Slot& slot = compilation_.inputs->signature().slots[inputs.sources[i]];
      interface_.gradients[slot.argument + (slot.of_base ? count : 0)] = gradient(gradients[i]);
    }
    return values;
  }

  // The backward is traced speculatively: it may never be run, so it must not make the forward fail.
  ValueIds try_backward(const TracedInputs& inputs, const Args& results) {
    using enum DeferredFailure::Kind;
    Tracer::Checkpoint checkpoint = machines_.tracer.checkpoint();

    DeferredFailure& failure = interface_.backward_failure;
    try {
      return trace_backward(inputs, results);
    } catch (const InvalidProgram& error) {
      failure = {Invalid, error.what()};
    } catch (const diverge::Unsupported& error) {
      failure = {Unsupported, error.what()};
    } catch (const compile::Declined& error) {
      failure = {Declined, error.what()};
    } catch (const diverge::BranchOnData& error) {
      failure = {BranchOnData, error.what()};
    } catch (const diverge::DataDependent& error) {
      failure = {DataDependent, error.what()};
    }
    machines_.tracer.roll_back(std::move(checkpoint));
    graph_.outputs.resize(joint_.forward_outputs);
    interface_.gradients.clear();
    // The backward's assertions go, but its guards stay: with other sizes it might not fail.
    const ShapeEnv failed = std::exchange(joint_.env, compilation_.unit.forward_env);
    for (size_t i = joint_.env.guards().size(); i < failed.guards().size(); ++i)
      joint_.env.decide(failed.guards()[i]);
    return {};
  }

  void feed_storages() {
    for (const StorageInfo& storage : joint_.memory.storages) {
      if (storage.slot < 0 || storage.flat < 0 || storage.is_zero) continue;
      graph_.inputs.push_back(storage.flat);
      interface_.feeds.push_back({Feed::Kind::Storage, storage.slot, {1}});
    }
  }

  Compilation& compilation_;
  Joint& joint_;
  Graph& graph_;
  Interface& interface_;
  Machines machines_;
  std::map<int, int> results_;  // for a storage, the output of the graph that holds it
};

}  // namespace

void capture(Compilation& compilation) {
  try {
    Capture(compilation).run();
  } catch (const InvalidProgram&) {
    decline_if_presumed(compilation.joint.env, {});
    throw;
  }
}

}  // namespace diverge::compile
