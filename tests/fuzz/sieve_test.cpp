#include "fuzz/campaign/sieve.h"

#include "tests/fuzz/buggy_target.h"

namespace diverge {
namespace {

class SieveTest : public testing::Test {
 protected:
  // How many draws it takes to pick a program, of which every second one is doubted. 0 if none is picked.
  int draws_to_pick() {
    int draws = 0;
    const auto picked = sieve.pick(100, [&] { return ++draws % 2 == 0 ? doubted : plain; });
    if (picked) {
      EXPECT_EQ(to_text(*picked), to_text(doubted));
    }
    return picked ? draws : 0;
  }

  Program plain = program_with("a = sin(x)\n return a");
  Program doubted = program_with("a = exp(x)\n return a");
  Sieve sieve{[](const Program& program) {
    return std::vector<std::string>(uses(program, "exp") ? 1 : 0, "exp: values");
  }};
};

TEST_F(SieveTest, ADoubtThatIsBeingTriedOrHasBeenBorneOutPicksNothingMore) {
  EXPECT_EQ(draws_to_pick(), 2);
  EXPECT_EQ(draws_to_pick(), 0);
  Program moved = doubted;
  moved.options.backend = "triton";
  sieve.learn(moved, {.outcome = Outcome::Diverge});
  EXPECT_EQ(draws_to_pick(), 0);
}

TEST_F(SieveTest, ADoubtThatCameToNothingOrToAnOldBugIsTriedEverMoreRarely) {
  EXPECT_EQ(draws_to_pick(), 2);
  Program moved = doubted;
  moved.options.backend = "triton";
  sieve.learn(moved, agreement());
  EXPECT_EQ(draws_to_pick(), 6);
  sieve.learn(doubted, {.outcome = Outcome::Diverge, .standing = Standing::Old});
  EXPECT_EQ(draws_to_pick(), 24);
}

}  // namespace
}  // namespace diverge
