#include "fuzz/campaign/aim.h"

#include "fuzz/campaign/source.h"
#include "tests/fuzz/buggy_target.h"

namespace diverge {
namespace {

class AimTest : public testing::Test {
 protected:
  // Of 300 aimed programs, those that call `op`. They, and no others, run through the hunk.
  std::vector<Program> reaching(Aim& aim, std::string_view op) {
    std::vector<Program> programs;
    for (int count = 0; count < 300; ++count) {
      const std::optional<Program> program = aim.next(++seed);
      if (!program) continue;
      diverge::Run run{agreement()};
      if (uses(*program, op)) {
        run.hunks = {0};
        run.marks = {{0, 7}};
        ++hunks[0].programs;
        hunks[0].lines[0].reached = true;
        programs.push_back(*program);
      }
      aim.learn(*program, run);
    }
    return programs;
  }

  std::vector<Hunk> hunks = {{.key = "k", .file = "a.py", .function = "f", .lines = {{7, "x = 1"}}}};
  Generator generator{{}};
  uint64_t seed = 0;
};

TEST_F(AimTest, AHunkWithoutAHandleGetsNoTime) {
  Aim aim(hunks, generator, {});
  EXPECT_EQ(aim.next(1), std::nullopt);
}

TEST_F(AimTest, TheNameOfAFunctionLeadsToItsOp) {
  hunks[0].words = {"_log_softmax_backward_data"};
  Aim aim(hunks, generator, {});
  EXPECT_GT(reaching(aim, "log_softmax").size(), 120);
}

TEST_F(AimTest, AStarterSeedLeadsToVariedCallsOfItsOp) {
  const Program starter = program_with("a = exp(x)\n b = cumsum(a, 0)\n c = add(b, y)\n return c");
  Aim aim(hunks, generator, {{to_text(starter)}, {{"a.py:f", {0}}}});
  const std::vector<Program> programs = reaching(aim, "cumsum");
  ASSERT_GT(programs.size(), 100);
  EXPECT_EQ(to_text(programs[0]), to_text(starter));
  std::string all;
  for (const Program& program : programs) all += to_text(program);
  for (const char* variety : {"int64", "float16", "dtype=", "permute", "nan", "backward"})
    EXPECT_THAT(all, testing::HasSubstr(variety));

  aim.settle("k");
  EXPECT_LT(reaching(aim, "cumsum").size(), 60);
}

TEST_F(AimTest, AHunkThatTheCheapBackendReachesIsOftenTestedOnIt) {
  hunks[0].words = {"cumsum"};
  Aim aim(hunks, generator, {}, "cheap");
  const std::vector<Program> programs = reaching(aim, "cumsum");
  const auto cheap =
      std::ranges::count(programs, "cheap", [](const Program& each) { return each.options.backend; });
  EXPECT_GT(cheap, programs.size() / 3);
  EXPECT_LT(cheap, programs.size() - 20);
}

TEST_F(AimTest, VariantsForADecompositionAreSifted) {
  hunks[0].words = {"cumsum"};
  int names = 0;
  Sieve sieve([&](const Program& program) {
    const bool is_doubted = to_text(program).find("int64") != std::string::npos;
    return std::vector<std::string>(is_doubted ? 1 : 0, std::to_string(++names));
  });
  const auto doubted = [&](const std::string& file) {
    hunks[0].file = file;
    Aim aim(hunks, generator, {}, "", &sieve);
    int count = 0;
    for (uint64_t draw = 0; draw < 40; ++draw)
      count +=
          static_cast<int>(to_text(aim.next(draw).value_or(Program{})).find("int64") != std::string::npos);
    return count;
  };
  EXPECT_LT(doubted("_inductor/scheduler.py"), 25);
  EXPECT_GT(doubted("_decomp/decompositions.py"), 30);
}

TEST_F(AimTest, AHunkInOneCodeGeneratorGetsProgramsForIt) {
  hunks[0].words = {"cumsum"};
  const auto aimed_paths = [&](const std::string& file) {
    hunks[0].file = file;
    ProgramSource source({}, {}, false);
    source.mix_in({"triton", "export"}, hunks);
    source.aim_at(hunks, {}, {});
    std::set<std::string> paths;
    for (uint64_t draw = 0; draw < 60; ++draw) {
      Origin origin;
      const Program program = source.next(draw, origin);
      if (origin.file == file) paths.insert(program.options.backend);
    }
    return paths;
  };
  EXPECT_THAT(aimed_paths("_inductor/codegen/cpp.py"), testing::ElementsAre(""));
  EXPECT_THAT(aimed_paths("_inductor/codegen/triton.py"), testing::ElementsAre("triton"));
  EXPECT_THAT(aimed_paths("_inductor/lowering.py"), testing::ElementsAre("", "triton"));
}

TEST_F(AimTest, ASettingThatGuardsAHunkIsTried) {
  hunks[0].settings = {{"inductor.freezing", true}};
  Aim aim(hunks, generator, {});
  int count = 0;
  while (seed < 30)
    count +=
        static_cast<int>(aim.next(++seed).value_or(Program{}).options.settings.count("inductor.freezing"));
  EXPECT_GT(count, 3);
}

TEST(StarterSeeds, TheShippedOnesAreSmallAndValid) {
  const StarterSeeds seeds = shipped_seeds();
  const std::string text = to_text(seeds);
  EXPECT_LT(text.size(), 2'000'000);
  EXPECT_EQ(parse_starter_seeds(text).by_function, seeds.by_function);
  EXPECT_GT(seeds.by_function.size(), 1000);
  for (const std::string& program : seeds.programs) EXPECT_EQ(to_text(parse_program(program)), program);
  for (const auto& [function, numbers] : seeds.by_function)
    EXPECT_LT(std::ranges::max(numbers), seeds.programs.size());
}

}  // namespace
}  // namespace diverge
