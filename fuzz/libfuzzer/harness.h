// What the libFuzzer entry points share. Each of them aborts, or lets an exception escape, when a promise of
// the code under test is broken; libFuzzer then saves the input.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace diverge::libfuzzer {

inline std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

[[noreturn]] inline void broken(std::string_view promise, std::string_view evidence) {
  fmt::print(stderr, "Broken promise: {}\n{}\n", promise, evidence);
  std::abort();
}

}  // namespace diverge::libfuzzer
