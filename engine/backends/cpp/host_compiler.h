// The system's C++ compiler, with a disk cache that any number of processes can share.
#pragma once

#include <filesystem>

#include "engine/backends/source/shared_library.h"

namespace diverge::backends {

// diverge/kernels in the user's cache directory.
std::filesystem::path default_cache_directory();

class HostCompiler {
 public:
  // The cache keeps this many libraries, and drops those that were used longest ago.
  static constexpr size_t kCachedLibraries = 1000;

  // Throws EnvironmentError if the compiler does not run, or the directory cannot be made.
  HostCompiler(std::string program, std::filesystem::path cache_directory);

  // Throws InternalError if the compiler rejects the source.
  SharedLibrary build(const std::string& source) const;
  // The same, but compiles only what no process has compiled before, for this compiler and this CPU.
  SharedLibrary build_cached(const std::string& source) const;

 private:
  void compile(const std::string& source, const std::filesystem::path& library) const;
  void prune() const;

  std::string program_;
  std::filesystem::path directory_;
  uint64_t identity_ = 0;
};

}  // namespace diverge::backends
