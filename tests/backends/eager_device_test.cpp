// Eager mode's device kernels against its host kernels. The tests named Gpu skip unless there is one.
#include <gmock/gmock.h>

#include "engine/backends/cuda/device.h"
#include "engine/eager/device/device.h"
#include "engine/ir/text_format.h"
#include "engine/thrust/gpu.h"
#include "fuzz/grammar/generator.h"
#include "oracles/judge/judge.h"
#include "oracles/native/reference.h"
#include "oracles/native/session.h"
#include "tests/backends/cuda_shim.h"

namespace diverge::backends {
namespace {

class EagerDeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      if (GetParam() == "cuda") cuda::open_gpu();
    } catch (const EnvironmentError& error) {
      GTEST_SKIP() << error.what();
    }
    auto processor = GetParam() == "cuda" ? eager::gpu_processor() : make_shim_processor();
    if (!processor) GTEST_SKIP() << "this build has no CUDA toolkit";
    device.emplace(std::move(processor));
  }

  std::optional<eager::Device> device;
};

// Later uses may take the op's own result, in a dtype that only the host has a kernel for.
bool first_use_runs_on(eager::Device& device, Program program, const Op& op) {
  Block& body = program.function.body;
  const auto use =
      std::find_if(body.nodes.begin(), body.nodes.end(), [&](const Node& node) { return node.op == &op; });
  if (use == body.nodes.end()) return false;
  body.nodes.erase(use + 1, body.nodes.end());
  body.results.clear();
  program.steps.resize(1);
  device.take_host_calls();
  native::run_eagerly(program, &device);
  const std::vector<std::string> left = device.take_host_calls();
  return std::count(left.begin(), left.end(), op.name) == 0;
}

TEST_P(EagerDeviceTest, EveryKernelRunsAndAgreesWithTheHost) {
  constexpr int kProgramsForEachOp = 12;
  static uint64_t seed = 0;
  for (const Op& op : catalog()) {
    if (eager::placement(op) != eager::Placement::Device) continue;
    const Generator generator({.ops = {{std::string(op.name), 1}}});
    int on_device = 0;
    for (int i = 0; i < kProgramsForEachOp || (on_device == 0 && i < 20 * kProgramsForEachOp); ++i) {
      const Program program = generator.generate(++seed);
      native::EngineReference reference(program);
      const Verdict verdict =
          judge(native::run_eagerly(program), native::run_eagerly(program, &*device), reference);
      EXPECT_FALSE(verdict.diverges()) << verdict.title << "\n" << to_text(program);
      on_device += first_use_runs_on(*device, program, op) ? 1 : 0;
    }
    EXPECT_GT(on_device, 0) << op.name;
  }
}

TEST_P(EagerDeviceTest, CountsWhatIsLeftToTheHost) {
  const Program program = parse_program(R"(dvg 1
fn(x) {
  a = flip(x, [0])
  b = div(a, 2, rounding_mode="floor")
  c = unsqueeze(b, 0)
  d = exp(c)
  return d
}
call {
  x = uniform([3], float32, -1.0, 1.0, 1)
  return x
}
)");
  native::run_eagerly(program, &*device);
  EXPECT_THAT(device->take_host_calls(), testing::ElementsAre("div", "flip"));
  EXPECT_THAT(device->take_host_calls(), testing::IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Host, EagerDeviceTest, testing::Values("shim"),
                         [](auto info) { return info.param; });
INSTANTIATE_TEST_SUITE_P(Gpu, EagerDeviceTest, testing::Values("cuda"), [](auto info) { return info.param; });

}  // namespace
}  // namespace diverge::backends
