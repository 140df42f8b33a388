#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tests/autograd/run.h"

namespace diverge::autograd {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// The gradient of the sum of `y` with respect to x0.
Numbers gradient(const std::string& statements, const Numbers& x0 = {1, 2, 3},
                 const std::string& custom_ops = "") {
  const Program program = program_of(statements, 1, custom_ops);
  return Recording(program, {tensor_of({static_cast<int64_t>(x0.size())}, x0)}).gradients()[0];
}

void expect_rejected(const std::string& statements, const std::string& reason,
                     const std::string& custom_ops = "") {
  EXPECT_THAT([&] { gradient(statements, {1, 2, 3}, custom_ops); },
              ThrowsMessage<InvalidProgram>(HasSubstr(reason)))
      << statements;
}

TEST(Recorder, GradientsStopAtDetachAndNoGrad) {
  EXPECT_EQ(gradient("d = detach(x0); y = mul(x0, d)"), (Numbers{1, 2, 3}));
  EXPECT_EQ(gradient("no_grad d = mul(x0, 2); y = mul(x0, d)"), (Numbers{2, 4, 6}));
  EXPECT_EQ(gradient("y = add(x0, 1); no_grad mul_(y, 5)"), (Numbers{1, 1, 1}));
  EXPECT_EQ(gradient("no_grad v = view(x0, [3]); y = mul(v, 2)"), Numbers{});
}

TEST(Recorder, RejectsTheWritesThatPyTorchDoes) {
  expect_rejected("add_(x0, 1); y = sin(x0)", "leaf");
  expect_rejected("y = getitem(x0, [1:]); add_(y, 1)", "leaf");
  expect_rejected("t = sin(x0); y, b, c = unbind(t); add_(y, 1)", "several");
  expect_rejected("t = sin(x0); a, b, c = unbind(t); add_(t, 1); y = sin(a)", "several");
  expect_rejected("t = sin(x0); no_grad y = view(t, [3]); add_(y, 1)", "no_grad");
  expect_rejected("t = zeros([3], float64); y = view(t, [3]); add_(t, x0); mul_(y, 2)", "leaf");
  expect_rejected("y = empty([3], float64); sin(x0, out=y)", "out=");
}

TEST(Recorder, RejectsAnIntegerSumOfWhatRequiresGrad) {
  expect_rejected("y = sum(x0, dtype=int64)", "not differentiable");
}

TEST(Recorder, ChecksOnlyTheSavedTensors) {
  const std::string modified = "modified by an inplace operation";
  expect_rejected("y = exp(x0); add_(y, 1)", modified);
  expect_rejected("t = add(x0, 1); y = sin(t); d = detach(t); v = select(d, 0, 0); zero_(v)", modified);
  EXPECT_EQ(gradient("t = add(x0, 1); y = mul(t, 2); zero_(t)"), (Numbers{2, 2, 2}));
  // A reshape that copies does not share its operand's version.
  EXPECT_EQ(gradient("t = mul(x0, 1); y = square(t); e = expand(t, [2, 3]); r = reshape(e, [6]); zero_(r)"),
            (Numbers{2, 4, 6}));
}

TEST(Recorder, BaseIsTheTensorThatWasViewed) {
  EXPECT_EQ(gradient("t = mul(x0, 2); v = getitem(t, [1:]); y = base(v)"), (Numbers{2, 2, 2}));
}

TEST(Recorder, FollowsPyTorchAtKinksTiesAndZeros) {
  EXPECT_EQ(gradient("y = abs(x0)", {-1, 0, 1}), (Numbers{-1, 0, 1}));
  EXPECT_EQ(gradient("y = relu(x0)", {-1, 0, 1}), (Numbers{0, 0, 1}));
  EXPECT_EQ(gradient("y = amax(x0)", {2, 1, 2}), (Numbers{0.5, 0, 0.5}));
  EXPECT_EQ(gradient("y, i = max(x0, 0)", {2, 1, 2}), (Numbers{1, 0, 0}));
  EXPECT_EQ(gradient("z = zeros_like(x0); y = maximum(x0, z)", {-1, 0, 1}), (Numbers{0, 0.5, 1}));
  EXPECT_EQ(gradient("y = clamp(x0, 1, 3)"), (Numbers{0, 1, 0}));
  EXPECT_EQ(gradient("a = ones_like(x0); b = mul(a, 3); y = clamp(x0, a, b)"), (Numbers{0.5, 1, 0.5}));
  EXPECT_EQ(gradient("y = prod(x0)", {2, 0, 3}), (Numbers{0, 6, 0}));
  EXPECT_EQ(gradient("y = prod(x0)", {2, 0, 0}), (Numbers{0, 0, 0}));
  EXPECT_EQ(gradient("y = cumprod(x0, 0)", {2, 0, 3, 0}), (Numbers{1, 8, 0, 0}));
  EXPECT_EQ(gradient("y = vector_norm(x0)", {0, 0}), (Numbers{0, 0}));
  expect_rejected("y = floor_divide(x0, 2)", "not implemented");
}

TEST(Recorder, TheGradientOfSgnIsAZeroTensor) {
  const Program program = program_of("v = view(x0, [3, 1]); y = sgn(v)", 1);
  Recording run(program, {tensor_of({3}, {-1, 0, 1})});
  const Arg ones = emit(run.machine, "ones_like", {run.output});
  EXPECT_TRUE(
      run.machine.tensor(run.recorder.gradients({run.output}, {ones}, run.leaves)[0].ref()).is_zero());
}

std::string scaled_op(const std::string& backward) {
  return R"op(op custom_op "scaled(Tensor x, float gain=2.0) -> Tensor" {
    body(x, gain) {
      t = mul(x, gain)
      return t
    }
  )op" + backward +
         "\n}";
}

TEST(Recorder, ACustomBackwardHasASlotForEachParameter) {
  const std::string right = scaled_op("backward(x, gain, g) {\nt = mul(g, gain)\nreturn t, None\n}");
  EXPECT_EQ(gradient("y = custom.scaled(x0)", {1, 2}, right), (Numbers{2, 2}));
  EXPECT_EQ(gradient("y = custom.scaled(x0, gain=3.0)", {1, 2}, right), (Numbers{3, 3}));
  expect_rejected("y = custom.scaled(x0)", "returned 1 gradients",
                  scaled_op("backward(x, gain, g) {\nreturn g\n}"));
  expect_rejected("y = custom.scaled(x0)", "must be None",
                  scaled_op("backward(x, gain, g) {\nreturn g, g\n}"));
  expect_rejected("y = custom.scaled(x0)", "no backward", scaled_op(""));
}

TEST(Recorder, AnOpaqueNodeMayWriteToAView) {
  const Program program = program_of("y = mul(x0, 1)", 1);
  Recording run(program, {tensor_of({3}, {1, 2, 3})});
  const Ref view = emit(run.recorder, "narrow", {run.output, 0, 1, 2}).ref();
  run.recorder.record_opaque({view}, {view}, [&](const Args& gradients) {
    return Args{emit(run.machine, "mul", {gradients[0], 7})};
  });
  EXPECT_EQ(run.gradients()[0], (Numbers{1, 7, 7}));
}

}  // namespace
}  // namespace diverge::autograd
