// Holds each compiler rule to the eager kernel: the same results, strides and gradients, and the same
// refusals.
#include <gtest/gtest.h>

#include <cmath>

#include "engine/autograd/recorder.h"
#include "engine/backends/backends.h"
#include "engine/compile/compiled_function.h"
#include "engine/compile/pipeline.h"
#include "engine/eager/evaluator.h"
#include "engine/ir/interpreter.h"
#include "tests/compile/random_call.h"

namespace diverge::compile {
namespace {

using diverge::to_string;
using Values = std::vector<Value>;

enum class Sizing : uint8_t { Static, Backed, Unbacked };

// The results and then the gradients, or the reason why there are none.
struct Outcome {
  std::vector<Tensor> results;
  std::vector<Tensor> gradients;
  std::string rejection;
};

bool wants_gradient(const Op& op, const Value& value) {
  // These would round at every step eagerly, and less often when compiled.
  const DType dtype = std::get<Tensor>(value).dtype;
  return op.differentiable && is_inexact(dtype) && !kHalves.contains(dtype);
}

Tensor cotangent_for(const Tensor& result) {
  Tensor cotangent = allocate(result.dtype, result.sizes);
  std::vector<double> values = read_doubles(cotangent);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i % 5) - 1.5;
  write_doubles(cotangent, values);
  return cotangent;
}

Tensor or_zeros(const Value& gradient, const Value& argument) {
  const auto& like = std::get<Tensor>(argument);
  return std::holds_alternative<Tensor>(gradient) ? std::get<Tensor>(gradient)
                                                  : allocate(like.dtype, like.sizes);
}

Outcome run_eagerly(const Op& op, const RandomCall& call) {
  eager::Evaluator machine;
  autograd::Recorder recorder(machine);
  std::vector<Ref> inputs;
  for (const Value& value : call.arguments) {
    inputs.push_back(machine.insert(value).ref());
    if (wants_gradient(op, value)) recorder.watch(inputs.back(), true);
  }
  Outcome outcome;
  std::vector<Ref> outputs;
  Args cotangents;
  for (const Arg& result :
       interpret(call.program, call.program.function, {inputs.begin(), inputs.end()}, recorder)) {
    outputs.push_back(result.ref());
    outcome.results.push_back(machine.tensor(result.ref()));
    cotangents.push_back(machine.insert(cotangent_for(outcome.results.back())));
  }
  const Args gradients = recorder.gradients(outputs, cotangents, inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    outcome.gradients.push_back(or_zeros(machine.value(gradients[i]), call.arguments[i]));
  }
  return outcome;
}

Values call_library(const Node& node, const Values& operands) {
  eager::Evaluator machine;
  Environment environment;
  for (const Value& operand : operands) environment.push_back(machine.insert(operand));
  Values results;
  for (const Arg& result : machine.apply(*node.op, Form::Functional, resolve(node.args, environment))) {
    results.push_back(machine.value(result));
  }
  return results;
}

Outcome run_compiled(const Op& op, RandomCall call, Sizing sizing) {
  static const Pipeline kPipeline = stock_pipeline();
  const auto backend = backends::make_backend("vm");
  call.program.options.dynamic = sizing == Sizing::Static ? Dynamic::Off : Dynamic::On;
  std::vector<Argument> arguments;
  for (const Value& value : call.arguments) {
    Tensor tensor = std::get<Tensor>(value);
    tensor.requires_grad = wants_gradient(op, value);
    if (sizing == Sizing::Unbacked) tensor.marks.assign(tensor.sizes.size(), Mark::Unbacked);
    arguments.push_back({tensor});
  }
  CompiledFunction function(call.program, {&kPipeline, backend.get(), call_library});
  const CallResult result = function.call(arguments);
  Outcome outcome;
  Values cotangents;
  for (const Value& output : result.outputs) {
    const Tensor& tensor = outcome.results.emplace_back(std::get<Tensor>(output));
    cotangents.push_back(tensor.requires_grad ? Value(cotangent_for(tensor)) : Value());
  }
  const Values gradients = result.backward ? result.backward(cotangents) : Values(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    outcome.gradients.push_back(or_zeros(gradients[i], call.arguments[i]));
  return outcome;
}

template <class Run>
Outcome or_rejection(Run run) {
  try {
    return run();
  } catch (const InvalidProgram& error) {
    return {.rejection = error.what()};
  }
}

// Empty if the tensors agree.
std::string difference(const Tensor& expected, const Tensor& actual, double tolerance) {
  if (expected.dtype != actual.dtype || expected.sizes != actual.sizes) {
    return fmt::format("{}{} became {}{}", name(expected.dtype), to_string(expected.sizes),
                       name(actual.dtype), to_string(actual.sizes));
  }
  const std::vector<double> wanted = read_doubles(expected);
  const std::vector<double> got = read_doubles(actual);
  for (size_t i = 0; i < wanted.size(); ++i) {
    const bool is_close =
        std::isfinite(wanted[i]) && std::abs(wanted[i] - got[i]) <= tolerance * (1 + std::abs(wanted[i]));
    if (wanted[i] != got[i] && !is_close && !(std::isnan(wanted[i]) && std::isnan(got[i]))) {
      return fmt::format("element {} is {}, not {}", i, got[i], wanted[i]);
    }
  }
  return "";
}

// Follows the coarsest float that the call touches.
double tolerance_for(const RandomCall& call, const Outcome& expected) {
  double tolerance = 1e-12;
  const auto consider = [&](const Tensor& tensor) {
    const DType dtype = real_type(tensor.dtype);
    tolerance = std::max(tolerance, kHalves.contains(dtype) ? 2e-2 : dtype == DType::Float32 ? 2e-5 : 0);
  };
  for (const Value& argument : call.arguments) consider(std::get<Tensor>(argument));
  for (const Tensor& result : expected.results) consider(result);
  return tolerance;
}

std::string difference(const RandomCall& call, const Outcome& expected, const Outcome& actual) {
  if (expected.rejection.empty() != actual.rejection.empty()) {
    return expected.rejection.empty() ? "only compiled raises: " + actual.rejection
                                      : "only eager raises: " + expected.rejection;
  }
  const double tolerance = tolerance_for(call, expected);
  for (size_t i = 0; i < expected.results.size(); ++i) {
    const Tensor& wanted = expected.results[i];
    const Tensor& got = actual.results.at(i);
    const std::string text = difference(wanted, got, is_inexact(wanted.dtype) ? tolerance : 0);
    if (!text.empty()) return "result: " + text;
    for (int dim = 0; dim < wanted.rank() && wanted.numel() > 0; ++dim) {
      if (wanted.sizes[dim] == 1 || wanted.strides[dim] == got.strides[dim]) continue;
      return fmt::format("the strides {} became {}", to_string(wanted.strides), to_string(got.strides));
    }
  }
  for (size_t i = 0; i < expected.gradients.size(); ++i) {
    const std::string text = difference(expected.gradients[i], actual.gradients[i], 100 * tolerance);
    if (!text.empty()) return fmt::format("gradient {}: {}", i, text);
  }
  return "";
}

std::string describe(const RandomCall& call) {
  std::string text = to_string(call.program.function.body.nodes[0].args);
  for (const Value& value : call.arguments) {
    const auto& tensor = std::get<Tensor>(value);
    text += fmt::format(" {}{}", name(tensor.dtype), to_string(tensor.sizes));
  }
  return text;
}

// Returns how many valid calls were compared. Stops at the first difference.
int compare_calls(const Op& op, Sizing sizing, uint64_t first_seed, int count) {
  int compared = 0;
  for (uint64_t seed = first_seed; seed < first_seed + count; ++seed) {
    Rng rng(mix(seed, hash_text(op.name)));
    const RandomCall call = random_call(op, rng);
    std::string text;
    try {
      const Outcome expected = or_rejection([&] { return run_eagerly(op, call); });
      text = difference(call, expected, or_rejection([&] { return run_compiled(op, call, sizing); }));
      compared += expected.rejection.empty() ? 1 : 0;
    } catch (const Declined&) {
      continue;  // an unbacked size turned out to broadcast
    } catch (const Unsupported&) {
      continue;
    } catch (const Error& error) {
      text = error.what();
    }
    if (text.empty()) continue;
    ADD_FAILURE() << op.name << describe(call) << " (seed " << seed << "): " << text;
    break;
  }
  return compared;
}

void compare_every_op(Sizing sizing) {
  constexpr int kCalls = 40;
  // --gtest_shuffle with --gtest_repeat goes on to other calls.
  const int round = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 0;
  int ops = 0;
  int compared = 0;
  for (const Op& op : catalog()) {
    if (!op.is_tensor_op() || op.family == Family::View || op.family == Family::Copy) continue;
    ++ops;
    compared += compare_calls(op, sizing, mix(round, static_cast<uint64_t>(sizing)) >> 32, kCalls);
  }
  EXPECT_GT(compared, ops * kCalls / 3);
}

TEST(Rules, EveryTensorOpHasOne) {
  const RuleTable rules = stock_rules();
  for (const Op& op : catalog()) EXPECT_TRUE(!op.is_tensor_op() || rules.find(op) != nullptr) << op.name;
}

TEST(Rules, MatchEagerWithStaticSizes) { compare_every_op(Sizing::Static); }
TEST(Rules, MatchEagerWithSymbolicSizes) { compare_every_op(Sizing::Backed); }
TEST(Rules, MatchEagerWithUnbackedSizes) { compare_every_op(Sizing::Unbacked); }

}  // namespace
}  // namespace diverge::compile
