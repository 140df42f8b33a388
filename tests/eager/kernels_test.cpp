// Corners of the kernels that need no PyTorch to test. tests/e2e/test_conformance.py covers the breadth.
#include <random>

#include "tests/eager/fixture.h"

namespace diverge {
namespace {

using testing::ElementsAre;
using testing::IsNan;

TEST(Inputs, AreBitForBitThoseOfPyTorch) {
  // torch.rand(3, generator=torch.manual_seed(0)), and torch.randint(0, 10, [5]) from the same seed.
  EXPECT_THAT(elements("a = uniform([3], float32, 0.0, 1.0, 0); return a"),
              ElementsAre(0.49625658988952637, 0.7682217955589294, 0.08847743272781372));
  EXPECT_THAT(elements("a = integers([5], int64, 0, 10, 0); return a"), ElementsAre(4, 9, 3, 0, 3));
}

TEST(Integers, WrapAndShiftOut) {
  const std::string bytes = "a = tensor([2], int8, [127, -128]); ";
  EXPECT_THAT(elements(bytes + "b = add(a, 1); return b"), ElementsAre(-128, -127));
  EXPECT_THAT(elements(bytes + "b = floor_divide(a, -1); return b"), ElementsAre(-127, -128));
  EXPECT_THAT(elements(bytes + "b = bitwise_left_shift(a, 8); return b"), ElementsAre(0, 0));
  EXPECT_THAT(elements(bytes + "b = bitwise_right_shift(a, 70); return b"), ElementsAre(0, -1));
}

TEST(Division, RoundsAsItsModeSays) {
  const std::string values = "a = tensor([2], int32, [7, -7]); ";
  EXPECT_THAT(elements(values + "b = div(a, 2); return b"), ElementsAre(3.5, -3.5));
  EXPECT_THAT(elements(values + "b = div(a, 2, \"trunc\"); return b"), ElementsAre(3, -3));
  EXPECT_THAT(elements(values + "b = div(a, 2, \"floor\"); return b"), ElementsAre(3, -4));
  EXPECT_THAT(elements(values + "b = remainder(a, -2); return b"), ElementsAre(-1, -1));
  EXPECT_THROW(evaluate(values + "b = fmod(a, 0); return b"), InvalidProgram);
}

TEST(Halves, CompareInTheirOwnPrecisionAndScaleInFloat32) {
  EXPECT_THAT(elements("a = full([1], 0.1, float16); b = eq(a, 0.1); return b"), ElementsAre(1));
  EXPECT_THAT(elements("a = full([1], 0.25, float16); b = mul(a, 131072); return b"), ElementsAre(32768));
}

TEST(Ordering, PutsNanLastAndKeepsTheFirstOfTies) {
  const std::string values = "a = tensor([4], float32, [2, nan, 1, 1]); ";
  EXPECT_THAT(elements(values + "b = argsort(a); return b"), ElementsAre(2, 3, 0, 1));
  EXPECT_THAT(elements(values + "b = argsort(a, descending=True); return b"), ElementsAre(1, 0, 2, 3));
  EXPECT_THAT(elements(values + "b = amin(a); return b"), ElementsAre(IsNan()));
  EXPECT_THAT(elements("a = tensor([3], int64, [1, 5, 5]); b = argmax(a); return b"), ElementsAre(1));
}

TEST(Reductions, OfNothingGiveTheIdentityOrRaise) {
  EXPECT_THAT(elements("a = ones([2, 0]); b = prod(a, 1); return b"), ElementsAre(1, 1));
  EXPECT_THAT(elements("a = ones([0]); b = mean(a); return b"), ElementsAre(IsNan()));
  EXPECT_THROW(evaluate("a = ones([2, 0]); b = amax(a, 1); return b"), InvalidProgram);
}

TEST(Indexing, PutsSeparatedIndicesFirst) {
  const std::string operands = "a = zeros([2, 3, 4, 5]); i = zeros([7], int64); ";
  EXPECT_THAT(evaluate(operands + "b = getitem(a, [:, i, i]); return b").sizes, ElementsAre(2, 7, 5));
  EXPECT_THAT(evaluate(operands + "b = getitem(a, [:, i, :, i]); return b").sizes, ElementsAre(7, 2, 4));
}

TEST(Products, BroadcastBatchesAndIgnoreAnAddendScaledByZero) {
  EXPECT_THAT(elements("a = tensor([2, 1, 2], float32, [1, 2, 3, 4]); b = tensor([2], float32, [10, 1]); c = "
                       "matmul(a, b); return c"),
              ElementsAre(12, 34));
  EXPECT_THAT(elements("a = full([1, 1], nan); b = full([1, 1], 3.0); c = addmm(a, b, b, beta=0); return c"),
              ElementsAre(9));
}

TEST(Inputs, FollowTheMersenneTwisterThroughSeveralBlocks) {
  std::mt19937 generator(77);
  for (const int64_t value : read_integers(evaluate("a = integers([2000], int64, 0, 99991, 77); return a")))
    ASSERT_EQ(value, generator() % 99991);
}

TEST(Scalars, FollowPython) {
  const std::vector<Value> values =
      evaluate_all("a = sym_floordiv(-7, 2); b = sym_round(2.5); c = sym_pow(2, -1); return a, b, c");
  EXPECT_EQ(std::get<int64_t>(values[0]), -4);
  EXPECT_EQ(std::get<int64_t>(values[1]), 2);
  EXPECT_EQ(std::get<double>(values[2]), 0.5);
  EXPECT_THROW(evaluate_all("a = sym_mod(1, 0); return a"), InvalidProgram);
  EXPECT_THROW(evaluate_all("a = sym_pow(2, 64); return a"), Unsupported);
}

TEST(Scalars, ThatOverflowTheDtypeAreRejected) {
  EXPECT_THROW(evaluate("a = ones([2], int8); fill_(a, 300); return a"), InvalidProgram);
  EXPECT_THROW(evaluate("a = ones([2], int8); b = add(a, a, alpha=0.5); return b"), InvalidProgram);
}

TEST(Sizes, BeyondTheLimitAreUnsupported) {
  EXPECT_THROW(evaluate("a = zeros([1000000, 1000000]); return a"), Unsupported);
}

}  // namespace
}  // namespace diverge
