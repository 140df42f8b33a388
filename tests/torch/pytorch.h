// A real PyTorch for tests. Starting one takes seconds, so each test covers several things.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace diverge::testing {

inline std::string output_of(const std::string& command) {
  std::string output;
  FILE* pipe = popen(command.c_str(), "r");
  std::array<char, 4096> chunk{};
  while (const size_t count = fread(chunk.data(), 1, chunk.size(), pipe)) output.append(chunk.data(), count);
  pclose(pipe);
  return output;
}

// Skips the test where PyTorch cannot be had, except in CI.
class WithPyTorch : public ::testing::Test {
 protected:
  void SetUp() override {
    python_ = output_of("scripts/get-torch 2.16.0");
    python_ = python_.substr(0, python_.find('\n'));
    if (!python_.empty()) return;
    ASSERT_EQ(std::getenv("CI"), nullptr) << "PyTorch cannot be installed";
    GTEST_SKIP() << "NOT TESTED: PyTorch cannot be installed";
  }

  std::string python_;
};

}  // namespace diverge::testing
