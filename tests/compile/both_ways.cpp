#include "tests/compile/both_ways.h"

#include <gmock/gmock.h>

#include "engine/autograd/recorder.h"
#include "engine/backends/backends.h"
#include "engine/core/text.h"
#include "engine/eager/evaluator.h"
#include "engine/ir/interpreter.h"
#include "engine/ir/term.h"
#include "engine/ir/text_format.h"

namespace diverge::compile {
namespace {

std::string elements(const Tensor& tensor) {
  std::vector<std::string> numbers;
  for (double number : read_doubles(tensor)) numbers.push_back(float_text(number));
  return diverge::to_string(tensor.sizes) + " " + join(numbers) +
         (tensor.twin ? " and " + elements(*tensor.twin) : "");
}

// One call, on one side.
class CallRun {
 public:
  CallRun(const Program& program, const CallStep& step) : program_(program), recorder_(evaluator_) {
    Environment environment(step.setup.value_count);
    for (const Node& node : step.setup.body.nodes) {
      interpret_node(program, node, environment, recorder_);
      if (node.op->name == "requires_grad") leaves_.push_back(resolve(node.args, environment)[0].ref());
    }
    arguments_ = resolve(step.setup.body.results, environment);
  }

  std::string run(CompiledFunction* compiled) {
    std::string seen;
    try {
      const Args outputs = compiled != nullptr
                               ? call(*compiled)
                               : interpret(program_, program_.function, arguments_, recorder_);
      for (const Args* values : {&outputs, &std::as_const(arguments_)}) {
        for (const Arg& value : *values) seen += describe(value) + "\n";
      }
      seen += gradients(outputs);
    } catch (const InvalidProgram&) {
      seen += "raises InvalidProgram\n";
    } catch (const Declined&) {
      seen += "raises Declined\n";
    } catch (const BranchOnData&) {
      seen += "raises BranchOnData\n";
    } catch (const Error& error) {
      seen += fmt::format("raises {}\n", error.what());
    }
    return seen;
  }

 private:
  std::string describe(const Arg& value) {
    if (!value.is<Ref>()) return to_string(value);
    const Tensor& tensor = evaluator_.tensor(value.ref());
    const size_t storage = storages_.emplace(tensor.storage.get(), storages_.size()).first->second;
    return fmt::format("{}{}, strides {} at {} on storage {}{}", name(tensor.dtype), elements(tensor),
                       diverge::to_string(tensor.strides), tensor.offset, storage,
                       tensor.is_zero() ? " of zeros" : "");
  }

  std::string gradients(const Args& outputs) {
    std::vector<Ref> ends;
    Args cotangents;
    for (const Arg& output : outputs) {
      if (!output.is<Ref>() || !recorder_.requires_grad(output.ref())) continue;
      ends.push_back(output.ref());
      const Tensor& like = evaluator_.tensor(output.ref());
      cotangents.push_back(emit(evaluator_, "integers", {like.sizes, like.dtype, 1, 5, 7}));
    }
    std::string seen;
    if (ends.empty()) return seen;
    for (const Arg& gradient : recorder_.gradients(ends, cotangents, leaves_)) {
      seen +=
          "gradient " + (gradient.is_none() ? "None" : elements(evaluator_.tensor(gradient.ref()))) + "\n";
    }
    return seen;
  }

  Args call(CompiledFunction& compiled) {
    const size_t count = arguments_.size();
    std::vector<Argument> arguments;
    std::map<size_t, Ref> sources;  // by position among the gradients
    for (const Arg& value : arguments_) {
      Argument& argument = arguments.emplace_back(Argument{evaluator_.value(value)});
      if (!value.is<Ref>()) continue;
      std::get<Tensor>(argument.value).requires_grad = recorder_.requires_grad(value.ref());
      argument.is_leaf = recorder_.is_leaf_or_view_of_leaf(value.ref());
      argument.identity = value.ref().id;
      sources[arguments.size() - 1] = value.ref();
      const Arg base = emit(recorder_, "base", {value});
      if (base.is_none()) continue;
      argument.base_identity = base.ref().id;
      argument.base_requires_grad = recorder_.requires_grad(base.ref());
      sources[count + arguments.size() - 1] = base.ref();
    }
    const CallResult result = compiled.call(arguments);
    Args outputs;
    std::vector<Ref> ends;
    for (const Value& value : result.outputs) {
      outputs.push_back(evaluator_.insert(value));
      if (outputs.back().is<Ref>() && std::get<Tensor>(value).requires_grad)
        ends.push_back(outputs.back().ref());
    }
    std::vector<Ref> starts;
    for (const auto& [position, source] : sources) starts.push_back(source);
    recorder_.record_opaque(starts, ends, [=, this](const Args& incoming) {
      std::vector<Value> cotangents;
      size_t next = 0;
      for (const Arg& output : outputs) {
        const bool is_end = next < ends.size() && output == Arg(ends[next]);
        cotangents.push_back(is_end ? evaluator_.value(incoming[next++]) : Value());
      }
      const std::vector<Value> all = result.backward(cotangents);
      Args outgoing;
      for (const auto& [position, source] : sources) outgoing.push_back(evaluator_.insert(all.at(position)));
      return outgoing;
    });
    return outputs;
  }

  const Program& program_;
  eager::Evaluator evaluator_;
  autograd::Recorder recorder_;
  Args arguments_;
  std::vector<Ref> leaves_;
  std::map<const Storage*, size_t> storages_;
};

std::vector<Value> run_library_call(const Program& program, const Node& call,
                                    const std::vector<Value>& operands) {
  eager::Evaluator evaluator;
  Environment environment;
  for (const Value& operand : operands) environment.push_back(evaluator.insert(operand));
  std::vector<Value> results;
  for (const Arg& result : apply_node(program, call, resolve(call.args, environment), evaluator)) {
    results.push_back(evaluator.value(result));
  }
  return results;
}

}  // namespace

int Comparison::count(std::string_view text) const {
  int found = 0;
  for (size_t at = explanation.find(text); at != std::string::npos; at = explanation.find(text, at + 1))
    ++found;
  return found;
}

Comparison run_both_ways(const std::string& text, const Pipeline& pipeline) {
  const Program program = parse_program("dvg 1\n" + text);
  const std::unique_ptr<Backend> backend = backends::make_backend("vm");
  Comparison comparison;
  const auto library = [&](const Node& call, const std::vector<Value>& operands) {
    return run_library_call(program, call, operands);
  };
  CompiledFunction compiled(program, {&pipeline, backend.get(), library, nullptr, &comparison.explanation});
  for (const Step& step : program.steps) {
    if (std::holds_alternative<RestartStep>(step)) compiled.restart();
    if (const auto* call = std::get_if<CallStep>(&step)) {
      comparison.eager += CallRun(program, *call).run(nullptr);
      comparison.compiled += CallRun(program, *call).run(&compiled);
    }
  }
  return comparison;
}

Comparison expect_agreement(const std::string& text) {
  Comparison comparison = run_both_ways(text);
  EXPECT_THAT(comparison.eager, testing::Not(testing::HasSubstr("raises"))) << text;
  EXPECT_EQ(comparison.compiled, comparison.eager) << text;
  return comparison;
}

std::string call_with(const std::vector<std::string>& sizes, const std::string& scalars) {
  std::string text = "call {\n";
  std::vector<std::string> names;
  for (const std::string& size : sizes) {
    names.push_back(fmt::format("t{}", names.size()));
    text += fmt::format("{} = integers({}, float32, -4, 5, {})\n", names.back(), size, names.size());
  }
  if (!scalars.empty()) names.push_back(scalars);
  return text + "return " + join(names) + "\n}\n";
}

}  // namespace diverge::compile
