#include "engine/backends/cpp/host_compiler.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <random>

#include <fcntl.h>
#include <array>
#include "engine/core/rng.h"
#include "engine/core/text.h"

namespace diverge::backends {
namespace {

namespace fs = std::filesystem;

// Nothing here changes a result. -O1 is enough, because the loops worth vectorizing are marked.
constexpr std::string_view kFlags =
    "-std=c++17 -O1 -march=native -fopenmp-simd -ffp-contract=off -fno-math-errno -fno-trapping-math -fwrapv "
    "-fno-exceptions -fno-asynchronous-unwind-tables -fPIC -pipe -w -x c++ -";

// Runs the compiler, and ends its whole group if descriptor 3 closes first, which it does when we are killed.
constexpr const char* kGuardian = R"((read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-)";
constexpr int kLifeline = 3;
// What the shell exits with if it cannot find or start the compiler.
constexpr int kCannotRun = 126;

// A file that has no name, so that nothing is left behind.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view contents = "") : descriptor_(memfd_create("diverge", MFD_CLOEXEC)) {
    if (descriptor_ < 0 || pwrite(descriptor_, contents.data(), contents.size(), 0) != contents.size()) {
      throw EnvironmentError("cannot make a file in memory: {}", std::strerror(errno));
    }
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }
  std::string contents() const {
    std::string text(std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0), '\0');
    text.resize(std::max<ssize_t>(pread(descriptor_, text.data(), text.size(), 0), 0));
    return text;
  }

 private:
  int descriptor_;
};

struct Outcome {
  bool succeeded = false;
  std::string output;
};

Outcome run_compiler(const std::string& program, const std::vector<std::string>& options,
                     const std::string& source) {
  std::vector<std::string> words = split(kFlags, ' ');
  words.insert(words.begin(), {"/bin/sh", "-c", kGuardian, "guardian", program});
  words.insert(words.end(), options.begin(), options.end());
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  const MemoryFile input(source);
  const MemoryFile output;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.descriptor(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output.descriptor(), STDERR_FILENO);
  std::array<int, 2> lifeline{};
  if (pipe2(lifeline.data(), O_CLOEXEC) != 0)
    throw EnvironmentError("cannot make a pipe: {}", std::strerror(errno));
  posix_spawn_file_actions_adddup2(&actions, lifeline[0], kLifeline);
  // In a group of its own, the compiler is spared a Ctrl-C, and so its death cannot pass for a finding.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  while (error == 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  for (const int end : lifeline) close(end);
  // The guardian is ours to reap if this process adopts orphans.
  while (error == 0 && waitpid(-child, nullptr, 0) > 0) {
  }
  if (error != 0 || (WIFEXITED(status) && WEXITSTATUS(status) >= kCannotRun)) {
    throw EnvironmentError("the cpp backend cannot run {}: {}; install g++", program,
                           std::strerror(error != 0 ? error : ENOENT));
  }
  return {WIFEXITED(status) && WEXITSTATUS(status) == 0, output.contents()};
}

// A path that is removed with this object, unless it has been renamed.
struct Scratch {
  explicit Scratch(const fs::path& directory) {
    std::random_device entropy;
    path = directory / fmt::format("{:08x}{:08x}.tmp", entropy(), entropy());
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::remove(path.c_str()); }

  fs::path path;
};

}  // namespace

fs::path default_cache_directory() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && cache[0] == '/') return fs::path(cache) / "diverge/kernels";
  const char* home = std::getenv("HOME");
  if (home == nullptr)
    throw EnvironmentError("the cpp backend needs a cache directory; set HOME or XDG_CACHE_HOME");
  return fs::path(home) / ".cache/diverge/kernels";
}

HostCompiler::HostCompiler(std::string program, fs::path cache_directory)
    : program_(std::move(program)), directory_(fs::absolute(cache_directory)) {
  // The predefined macros name the compiler's version and each instruction set that it may use.
  const Outcome macros = run_compiler(program_, {"-E", "-dM"}, "");
  if (!macros.succeeded) throw EnvironmentError("the cpp backend cannot use {}: {}", program_, macros.output);
  identity_ = mix(hash_text(macros.output), hash_text(kFlags));
  std::error_code error;
  fs::create_directories(directory_, error);
  if (error) throw EnvironmentError("cannot make {}: {}", directory_.string(), error.message());
}

void HostCompiler::compile(const std::string& source, const fs::path& library) const {
  const Outcome outcome =
      run_compiler(program_, {"-shared", "-nostdlib", "-o", library, "-lm", "-lc", "-lgcc"}, source);
  if (outcome.succeeded) return;
  // Only a complaint about the source is our fault. Anything else is a full disk, or the like.
  for (const std::string& line : split(outcome.output, '\n')) {
    const size_t complaint = line.find(" error: ");
    if (line.starts_with("<stdin>:") && complaint != std::string::npos &&
        line.find("fatal") == std::string::npos) {
      throw InternalError("cpp:{}", line.substr(complaint));
    }
  }
  throw EnvironmentError("{} failed: {}", program_, outcome.output);
}

SharedLibrary HostCompiler::build(const std::string& source) const {
  const Scratch scratch(directory_);
  compile(source, scratch.path);
  return SharedLibrary(scratch.path);
}

SharedLibrary HostCompiler::build_cached(const std::string& source) const {
  const fs::path cached = directory_ / fmt::format("{:016x}.so", mix(identity_, hash_text(source)));
  std::error_code ignored;  // the cache is only a short cut
  try {
    SharedLibrary library(cached);
    fs::last_write_time(cached, fs::file_time_type::clock::now(), ignored);
    return library;
  } catch (const EnvironmentError&) {
    // Absent or damaged. Renaming publishes its replacement whole.
    const Scratch scratch(directory_);
    compile(source, scratch.path);
    SharedLibrary library(scratch.path);
    fs::rename(scratch.path, cached, ignored);
    prune();
    return library;
  }
}

void HostCompiler::prune() const {
  std::error_code ignored;  // another process may be pruning too
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory_, ignored)) {
    files.emplace_back(entry.last_write_time(ignored), entry.path());
  }
  if (files.size() <= kCachedLibraries) return;
  std::sort(files.begin(), files.end());
  for (size_t i = 0; i < files.size() - kCachedLibraries; ++i) fs::remove(files[i].second, ignored);
}

}  // namespace diverge::backends
