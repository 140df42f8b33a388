#include "oracles/torch/process/machine.h"

#include <gmock/gmock.h>
#include <sys/resource.h>

#include "engine/core/error.h"
#include "oracles/torch/process/scratch.h"

namespace diverge {
namespace {

TEST(Machine, TheMemoryLimitIsTheLeastOfAnyCgroup) {
  const Scratch root;
  const auto limit = [&](const std::string& membership) {
    root.write("cgroup", membership);
    return memory_limit(root.path() + "/cgroup", root.path());
  };
  root.write("job/memory.max", "3000\n");
  root.write("job/step/memory.max", "max\n");
  root.write("memory/job/memory.limit_in_bytes", "2000\n");
  EXPECT_EQ(limit("0::/job/step\n"), 3000);
  EXPECT_EQ(limit("5:cpu:/other\n4:memory:/job/step\n"), 2000);
  EXPECT_GT(limit("0::/\n"), 3000);
}

TEST(Machine, ALimitThatIsNearlyReachedIsNamed) {
  const Scratch root;
  const auto complaint_under = [&](auto resource, rlim_t value, int64_t address_space) {
    rlimit before{};
    getrlimit(resource, &before);
    const rlimit tight{value, before.rlim_max};
    setrlimit(resource, &tight);
    std::string complaint;
    try {
      require_resources(root.path(), address_space);
    } catch (const EnvironmentError& error) {
      complaint = error.what();
    }
    setrlimit(resource, &before);
    return complaint;
  };
  constexpr int64_t kTerabyte = int64_t{1} << 40;
  EXPECT_EQ(complaint_under(RLIMIT_AS, kTerabyte, 0), "");
  EXPECT_THAT(complaint_under(RLIMIT_AS, kTerabyte, kTerabyte - 1), testing::HasSubstr("memory"));
  EXPECT_THAT(complaint_under(RLIMIT_FSIZE, 1024, 0), testing::HasSubstr("room"));
}

}  // namespace
}  // namespace diverge
