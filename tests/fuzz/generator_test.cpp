#include "fuzz/grammar/generator.h"

#include <gmock/gmock.h>

#include <set>

#include "engine/ir/text_format.h"
#include "oracles/native/native_target.h"

namespace diverge {
namespace {

TEST(Generator, TheSameSeedGivesTheSameProgramAndItsTextIsCanonical) {
  const Generator first({});
  const Generator second({});
  for (int seed = 0; seed < 300; ++seed) {
    const std::string text = to_text(first.generate(seed));
    ASSERT_EQ(to_text(second.generate(seed)), text);
    ASSERT_EQ(to_text(parse_program(text)), text);
  }
}

TEST(Generator, NearlyEveryProgramAndMutantRunsEagerly) {
  const Generator generator({});
  const std::unique_ptr<Target> target = make_native_target({});
  int valid = 0;
  int mutants = 0;
  int valid_mutants = 0;
  for (int seed = 0; seed < 1000; ++seed) {
    const Program program = generator.generate(seed);
    if (target->inspect(program)) ++valid;
    if (const std::optional<Program> mutant = generator.mutate(program, generator.generate(seed + 1), seed)) {
      ++mutants;
      if (target->inspect(parse_program(to_text(*mutant)))) ++valid_mutants;
    }
  }
  // A small share is rejected on purpose.
  EXPECT_GT(valid, 970);
  EXPECT_LT(valid, 1000);
  EXPECT_GT(mutants, 700);
  EXPECT_GT(valid_mutants, mutants * 0.98);
}

TEST(Generator, AFocusOnTracingStopsMostProgramsBeforeInductor) {
  const auto stopped = [](std::vector<std::string> focus) {
    const Generator generator({.focus = std::move(focus), .for_torch = true});
    int count = 0;
    for (int seed = 0; seed < 100; ++seed) count += generator.generate(seed).options.backend.empty() ? 0 : 1;
    return count;
  };
  EXPECT_THAT(stopped({"guards", "unbacked"}), testing::AllOf(testing::Gt(50), testing::Lt(85)));
  EXPECT_LT(stopped({"guards", "numerics"}), 15);
  EXPECT_LT(stopped({}), 15);
}

TEST(Generator, ReachesEveryOpOfTheCatalog) {
  const Generator generator({});
  std::set<std::string_view> missing;
  for (const Op& op : catalog()) missing.insert(op.name);
  for (int seed = 0; seed < 30'000 && !missing.empty(); ++seed) {
    const std::string text = to_text(generator.generate(seed));
    std::erase_if(missing, [&](std::string_view op) {
      return text.find(" " + std::string(op) + "(") != std::string::npos ||
             text.find(" " + std::string(op) + "_(") != std::string::npos;
    });
  }
  EXPECT_THAT(missing, testing::IsEmpty());
}

TEST(Generator, ListedOpsAreTheOnlyTensorOps) {
  const Generator generator({.ops = {{"add", 1}, {"amax", 2}}});
  for (int seed = 0; seed < 100; ++seed) {
    const Program program = generator.generate(seed);
    for_each_node(program.function.body, [](const Node& node) {
      EXPECT_TRUE(!node.op->is_tensor_op() || node.op->name == "add" || node.op->name == "amax")
          << node.op->name;
    });
  }
  EXPECT_THROW(Generator({.ops = {{"ad", 1}}}), BadInput);
}

TEST(Generator, SteersAwayFromAKnownBug) {
  Generator generator({});
  const auto count_flips = [&] {
    int count = 0;
    for (int seed = 0; seed < 600; ++seed)
      count += to_text(generator.generate(seed)).find(" flip(") != std::string::npos ? 1 : 0;
    return count;
  };
  const int before = count_flips();
  const Program bug =
      parse_program("dvg 1\nfn(x) {\ny = flip(x, [0])\nreturn y\n}\ncall {\nx = ones([2])\nreturn x\n}");
  for (int hit = 0; hit < 10; ++hit) generator.discourage(bug);
  EXPECT_LT(3 * count_flips(), before);
}

}  // namespace
}  // namespace diverge
