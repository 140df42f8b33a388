#include <gtest/gtest.h>

#include <cmath>

#include "engine/core/element_limit.h"
#include "engine/core/error.h"
#include "engine/core/half.h"
#include "engine/core/tensor.h"

namespace diverge {
namespace {

TEST(Promotion, LowerTiersCountOnlyWithAHigherCategory) {
  const auto result = [](OperandType a, OperandType b) { return promote(std::array{a, b}); };
  EXPECT_EQ(result({DType::Int8, Tier::Dimensioned}, {DType::Int64, Tier::ZeroDim}), DType::Int8);
  EXPECT_EQ(result({DType::Int8, Tier::Dimensioned}, {DType::Float64, Tier::ZeroDim}), DType::Float64);
  EXPECT_EQ(result({DType::Int8, Tier::Dimensioned}, {DType::Float64, Tier::Scalar}), DType::Float32);
  EXPECT_EQ(result({DType::Float32, Tier::Dimensioned}, {DType::Complex128, Tier::ZeroDim}),
            DType::Complex64);
  EXPECT_EQ(promote(DType::UInt8, DType::Int8), DType::Int16);
  EXPECT_EQ(promote(DType::BFloat16, DType::Float16), DType::Float32);
}

TEST(Half, EveryValueSurvivesWideningAndTiesGoToEven) {
  for (int bits = 0; bits < 0x10000; ++bits) {
    const float wide = from_float16(static_cast<uint16_t>(bits));
    if (std::isnan(wide)) continue;
    ASSERT_EQ(to_float16(wide), bits);
  }
  EXPECT_EQ(from_float16(to_float16(2049)), 2048);
  EXPECT_EQ(from_float16(to_float16(2051)), 2052);
  EXPECT_TRUE(std::isinf(from_float16(to_float16(65520))));
  EXPECT_EQ(from_bfloat16(to_bfloat16(257)), 256);
}

TEST(Tensor, ReadsThroughStridesAndOffset) {
  Tensor tensor = allocate(DType::Int16, {2, 3});
  write_integers(tensor, {0, 1, 2, 3, 4, 5});
  tensor.sizes = {2, 2};
  tensor.strides = {1, 3};
  tensor.offset = 1;
  EXPECT_EQ(read_integers(snapshot(tensor)), (std::vector<int64_t>{1, 4, 2, 5}));
  EXPECT_FALSE(tensor.is_dense());
}

TEST(Tensor, RefusesHugeSizesBeforeAllocating) {
  EXPECT_THROW(allocate(DType::Float32, {int64_t{1} << 40, int64_t{1} << 40}), Unsupported);
  EXPECT_THROW(allocate(DType::Float32, {-1}), InvalidProgram);
}

TEST(Tensor, AnElementLimitHoldsOnlyInItsScope) {
  {
    const ElementLimit limit(5);
    EXPECT_THROW(allocate(DType::Bool, {2, 3}), Unsupported);
  }
  EXPECT_EQ(allocate(DType::Bool, {2, 3}).numel(), 6);
}

}  // namespace
}  // namespace diverge
