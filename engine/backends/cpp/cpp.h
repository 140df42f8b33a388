// The backend that prints kernels as C++, compiles them with the system's compiler, and loads them.
#pragma once

#include <filesystem>

#include "engine/backends/source/printer.h"
#include "engine/compile/backend.h"

namespace diverge::backends::cpp {

struct Options {
  std::string compiler = "c++";
  std::filesystem::path cache_directory;  // empty for the user's
  int threads = 0;                        // for a large kernel; 0 for as many as the process has CPUs
  Speller speller = spell;
};

// Throws EnvironmentError if the compiler does not run.
std::unique_ptr<compile::Backend> make_backend(const Options& options = {});

}  // namespace diverge::backends::cpp
