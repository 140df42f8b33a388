#include "fuzz/campaign/shares.h"

#include <gmock/gmock.h>

#include <array>

namespace diverge {
namespace {

// The share of the time that the first of two ways gets in the end, if each program of theirs goes so.
double share_of_first(Shares& shares, const std::array<Shares::Outcome, 2>& outcomes) {
  constexpr int kPrograms = 8000;
  Rng rng(1);
  std::array<double, 2> seconds{};
  for (int i = 0; i < kPrograms; ++i) {
    const int way = shares.draw(rng);
    shares.record(way, outcomes.at(way));
    if (i > kPrograms / 2) seconds.at(way) += outcomes.at(way).seconds;
  }
  return seconds[0] / (seconds[0] + seconds[1]);
}

TEST(Shares, AreOfTimeAndNotOfPrograms) {
  Shares shares({{"cheap", 3}, {"dear", 1}});
  EXPECT_NEAR(share_of_first(shares, {{{1, 0.2, 0.002}, {1, 2, 0.02}}}), 0.75, 0.06);
}

TEST(Shares, FollowTheRecentYieldAndLeaveNoWayOut) {
  Shares shares({{"one", 1}, {"other", 1}});
  const Shares::Outcome fruitful = {1, 1, 0.05};
  const Shares::Outcome barren = {1, 1, 0};
  EXPECT_NEAR(share_of_first(shares, {fruitful, barren}), 0.8, 0.05);
  EXPECT_NEAR(share_of_first(shares, {barren, fruitful}), 0.2, 0.05);
}

}  // namespace
}  // namespace diverge
