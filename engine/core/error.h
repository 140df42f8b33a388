// The kinds of failure. They are separate types because each leads to another verdict or exit status.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>

namespace diverge {

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message) : std::runtime_error(message) {}

  template <class First, class... Rest>
  Error(fmt::format_string<const First&, const Rest&...> format, const First& first, const Rest&... rest)
      : Error(fmt::vformat(format, fmt::make_format_args(first, rest...))) {}
};

// The program does something that PyTorch's eager mode rejects.
struct InvalidProgram : Error {
  using Error::Error;
};

// The program is valid, but uses a feature that this part of the engine does not have.
struct Unsupported : Error {
  using Error::Error;
};

// One of our own invariants is broken.
struct InternalError : Error {
  using Error::Error;
};

// The compiler needs the value of an unbacked symbol.
struct DataDependent : Error {
  using Error::Error;
};

// A file or an option from the user is wrong (exit status 2). The message names the cause and the place.
struct BadInput : Error {
  using Error::Error;
};

// Something that we run on is absent or broken (exit status 3). The message says what to do about it.
struct EnvironmentError : Error {
  using Error::Error;
};

}  // namespace diverge
