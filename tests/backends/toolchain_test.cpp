// What the backends ask of the machine: the system's compiler and its cache, NVRTC, and the driver.
#include <gmock/gmock.h>

#include <fstream>

#include "engine/backends/backends.h"
#include "engine/backends/cpp/cpp.h"
#include "engine/backends/cpp/host_compiler.h"
#include "engine/backends/cuda/cuda.h"
#include "tests/backends/cuda_shim.h"
#include "tests/backends/harness.h"

namespace diverge::backends {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

// A compiler that counts the libraries that it is asked for.
class CompilerTest : public testing::Test {
 protected:
  CompilerTest() {
    fs::remove_all(directory);
    fs::create_directories(directory);
    std::ofstream(options.compiler) << "#!/bin/sh\n"
                                       "case \"$*\" in *-shared*) printf x >>\"$0.runs\";; esac\n"
                                       "exec c++ \"$@\"\n";
    fs::permissions(options.compiler, fs::perms::owner_all);
  }

  int runs() const { return static_cast<int>(fs::file_size(options.compiler + ".runs")); }

  static Case negation(int64_t size) {
    Case c;
    c.output(c.map(ScalarOp::Neg, {c.input(small_integers(DType::Float32, {size}, 1), {c.size(size)})}));
    return c;
  }

  const fs::path directory = scratch_directory() / "compiler";
  const cpp::Options options{.compiler = directory / "c++", .cache_directory = directory / "cache"};
  const std::unique_ptr<Backend> vm = make_backend("vm");
};

TEST_F(CompilerTest, OneCachedKernelServesEverySizeAndProcess) {
  for (const int64_t size : {5, 70})
    expect_same(negation(size).run(*cpp::make_backend(options)), negation(size).run(*vm));
  EXPECT_EQ(runs(), 1);
}

TEST_F(CompilerTest, ReplacesADamagedLibrary) {
  negation(5).run(*cpp::make_backend(options));
  const fs::path library = fs::directory_iterator(options.cache_directory)->path();
  fs::remove(library);
  std::ofstream(library) << "damaged";
  expect_same(negation(5).run(*cpp::make_backend(options)), negation(5).run(*vm));
  EXPECT_EQ(runs(), 2);
}

TEST_F(CompilerTest, PreparedPlansShareOneRunAndLeaveNoFile) {
  const auto backend = cpp::make_backend(options);
  const auto run_all = [](Backend& on) {
    for (uint64_t seed = 0; seed < 5; ++seed) random_case(seed).run(on);
  };
  backend->prepare(run_all);
  run_all(*backend);
  EXPECT_EQ(runs(), 1);
  EXPECT_TRUE(fs::is_empty(options.cache_directory));
}

TEST_F(CompilerTest, TellsABadKernelFromAMissingCompiler) {
  EXPECT_THROW(HostCompiler("c++", directory).build("int f() { return undeclared; }"), InternalError);
  EXPECT_THAT([&] { HostCompiler(directory / "absent", directory); },
              ThrowsMessage<EnvironmentError>(HasSubstr("install g++")));
}

TEST(Backends, RejectsANameThatTheDeviceLacks) {
  EXPECT_THAT([] { make_backend("cuda"); }, ThrowsMessage<BadInput>(HasSubstr("it has vm, cpp")));
  EXPECT_THROW(make_backend("", "tpu"), BadInput);
}

TEST(Nvrtc, CompilesEveryKindOfKernelForAmpereAndHopper) {
  try {
    cuda::compile_to_cubin("", 80);
  } catch (const EnvironmentError& error) {
    GTEST_SKIP() << error.what();
  }
  ShimLog log;
  cuda::make_backend(make_shim(log))->prepare([](Backend& stand_in) {
    for (uint64_t seed = 0; seed < 8; ++seed) random_case(seed).run(stand_in);
    Case c;
    const ValueId half = c.input(small_integers(DType::Float16, {3, 40}, 1));
    const ValueId x = c.graph.add(prim::Convert{}, {half}, {DType::Float32, {3, 40}});
    c.output(c.reduce(Combiner::ArgMax, c.map(ScalarOp::Lgamma, {x}), {1}));
    c.output(c.graph.add(prim::Scan{Combiner::LogAddExp, 1}, {x}, c.graph.type(x)));
    c.run(stand_in);
  });
  ASSERT_EQ(log.size(), 1);
  for (const int architecture : {80, 90}) {
    EXPECT_THAT(cuda::compile_to_cubin(log[0], architecture), testing::StartsWith("\177ELF"));
  }
  EXPECT_THROW(cuda::compile_to_cubin("undeclared x;", 80), InternalError);
}

}  // namespace
}  // namespace diverge::backends
