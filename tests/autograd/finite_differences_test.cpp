#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <set>

#include "engine/core/rng.h"
#include "tests/autograd/run.h"
#include "tests/autograd/samples.h"

namespace diverge::autograd {
namespace {

Numbers draw(Rng& rng, int64_t count, double low, double high) {
  constexpr int kSteps = 1 << 30;
  Numbers values(count);
  for (double& value : values) value = low + (high - low) * static_cast<double>(rng.below(kSteps)) / kSteps;
  return values;
}

// How the weighted sum of the results changes with one element of one input.
double central_difference(const Program& program, std::vector<Tensor> inputs, size_t input, size_t element,
                          const Numbers& weights) {
  constexpr double kStep = 1e-6;
  const Numbers original = read_doubles(inputs[input]);
  const auto total_at = [&](double shift) {
    Numbers values = original;
    values[element] += shift;
    inputs[input] = tensor_of(inputs[input].sizes, values);
    const Numbers results = read_doubles(Recording(program, inputs).result());
    return std::inner_product(results.begin(), results.end(), weights.begin(), 0.0);
  };
  return (total_at(kStep) - total_at(-kStep)) / (2 * kStep);
}

void check(const Sample& sample, uint64_t seed) {
  SCOPED_TRACE(fmt::format("{} (seed {})", sample.statements, seed));
  Rng rng(seed);
  const Program program = program_of(sample.statements, sample.inputs.size());
  std::vector<Tensor> inputs;
  for (const Sizes& sizes : sample.inputs) {
    inputs.push_back(tensor_of(sizes, draw(rng, count_elements(sizes), sample.low, sample.high)));
  }
  Recording run(program, inputs);
  const Numbers weights = draw(rng, run.result().numel(), -1, 1);
  const std::vector<Numbers> gradients = run.gradients(weights);
  for (size_t input = 0; input < inputs.size(); ++input) {
    for (int64_t element = 0; element < inputs[input].numel(); ++element) {
      const double expected = central_difference(program, inputs, input, element, weights);
      const double actual = gradients[input].empty() ? 0 : gradients[input].at(element);
      ASSERT_NEAR(actual, expected, 1e-6 * (1 + std::abs(expected))) << "x" << input << "[" << element << "]";
    }
  }
}

TEST(Formulas, AgreeWithFiniteDifferences) {
  for (const Sample& sample : samples()) {
    for (uint64_t seed : {1, 2, 3}) EXPECT_NO_THROW(check(sample, seed)) << sample.statements;
  }
}

TEST(Formulas, EveryDifferentiableOpHasOneAndASample) {
  std::set<const Op*> sampled;
  for (const Sample& sample : samples()) {
    const Program program = program_of(sample.statements, sample.inputs.size());
    for (const Node& node : program.function.body.nodes) sampled.insert(node.op);
  }
  for (const Op& op : catalog()) {
    if (!op.is_tensor_op() || !op.differentiable) continue;
    EXPECT_TRUE(has_formula(op)) << op.name;
    EXPECT_TRUE(sampled.contains(&op)) << op.name;
  }
}

}  // namespace
}  // namespace diverge::autograd
