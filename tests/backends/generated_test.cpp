// Programs from the fuzzer's grammar, judged against eager, on each backend that prints source.
// For a longer run than CI's, --gtest_repeat=N goes on to new programs each time.
#include <gtest/gtest.h>

#include "engine/backends/cpp/cpp.h"
#include "engine/backends/cuda/cuda.h"
#include "engine/backends/faults/faults.h"
#include "engine/ir/text_format.h"
#include "fuzz/grammar/generator.h"
#include "oracles/native/native_target.h"
#include "tests/backends/cuda_shim.h"

namespace diverge::backends {
namespace {

constexpr int kPrograms = 16;

std::vector<Program> generate(const GrammarOptions& options, uint64_t first_seed) {
  const Generator generator(options);
  std::vector<Program> programs;
  for (int i = 0; i < kPrograms; ++i) programs.push_back(generator.generate(first_seed + i));
  return programs;
}

class GeneratedTest : public testing::TestWithParam<std::string> {
 protected:
  std::unique_ptr<Target> target(Speller speller = spell) {
    const TargetOptions options{.backend = GetParam()};
    if (GetParam() == "shim")
      return make_native_target(options, cuda::make_backend(make_shim(log), speller), make_shim_processor());
    return make_native_target(
        options, cpp::make_backend({.cache_directory = scratch_directory(), .speller = speller}), nullptr);
  }

  ShimLog log;
};

TEST_P(GeneratedTest, ProgramsAgreeAndTheirCudaKernelsCompile) {
  static uint64_t repetition = 0;
  const std::vector<Program> programs = generate({}, kPrograms * repetition++);
  const std::vector<diverge::Run> runs = target()->search(programs);
  int agreed = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    EXPECT_FALSE(runs[i].verdict.diverges()) << runs[i].verdict.detail << "\n" << to_text(programs[i]);
    agreed += runs[i].verdict.outcome == Outcome::Agree ? 1 : 0;
  }
  EXPECT_GT(agreed, kPrograms / 2);
  try {
    for (const std::string& source : log)
      EXPECT_FALSE(cuda::compile_to_cubin(source, 80 + 10 * (repetition % 2)).empty());
  } catch (const EnvironmentError& error) {
    GTEST_SKIP() << "the programs agree, but NVRTC was not tried: " << error.what();
  }
}

TEST_P(GeneratedTest, APrinterFaultIsFoundAndBlamedOnTheBackend) {
  const std::unique_ptr<Target> faulty = target(find_printer_fault("printer-rounds-ties-away")->speller);
  const std::vector<Program> programs = generate({.ops = {{"round", 1}}}, 0);
  const std::vector<diverge::Run> runs = faulty->search(programs);
  const auto found =
      std::find_if(runs.begin(), runs.end(), [](const auto& run) { return run.verdict.diverges(); });
  ASSERT_NE(found, runs.end());
  EXPECT_EQ(faulty->blame(programs[found - runs.begin()], found->verdict).stage, "backend");
}

INSTANTIATE_TEST_SUITE_P(Host, GeneratedTest, testing::Values("cpp", "shim"),
                         [](auto info) { return info.param; });

}  // namespace
}  // namespace diverge::backends
