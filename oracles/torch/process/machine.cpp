#include "oracles/torch/process/machine.h"

#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "engine/core/error.h"
#include "engine/core/text.h"

namespace diverge {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMegabyte = int64_t{1} << 20;
// A compilation writes some megabytes, and maps the compiler's modules, thread stacks and its kernels.
constexpr int64_t kFileBytes = 16 * kMegabyte;
constexpr int64_t kSpareAddressSpace = 1024 * kMegabyte;

int64_t soft_limit(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return static_cast<int64_t>(std::min<rlim_t>(limit.rlim_cur, INT64_MAX));
}

}  // namespace

int64_t memory_limit(const std::string& membership, const std::string& mount) {
  int64_t least = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::ifstream groups(membership);
  // "0::/path" in version 2, and "N:memory:/path" in version 1. A limit on any ancestor holds too.
  for (std::string line; std::getline(groups, line);) {
    const std::vector<std::string> fields = split(line, ':');
    if (fields.size() < 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
    const fs::path root = fs::path(mount) / fields[1];
    for (fs::path group = fs::path(fields[2]).relative_path();; group = group.parent_path()) {
      std::ifstream file(root / group / (fields[1].empty() ? "memory.max" : "memory.limit_in_bytes"));
      if (int64_t limit = 0; file >> limit) least = std::min(least, limit);
      if (group.empty()) break;
    }
  }
  return least;
}

int64_t memory_allowance() {
  static const int64_t kLimit = memory_limit();
  return std::max(kLimit / 2, std::min(kLimit / 10 * 9, kRunawayBytes));
}

void require_resources(const std::string& folder, int64_t address_space) {
  const int64_t memory = std::min(soft_limit(RLIMIT_AS), soft_limit(RLIMIT_DATA));
  if (memory - address_space < kSpareAddressSpace) {
    throw EnvironmentError("there is not enough memory to compile: `ulimit -v` or `-d` allows {} MB",
                           memory / kMegabyte);
  }
  if (soft_limit(RLIMIT_FSIZE) < kFileBytes) {
    throw EnvironmentError("there is no room for the compiler's files: `ulimit -f` allows {} bytes",
                           soft_limit(RLIMIT_FSIZE));
  }
  struct statvfs disk{};
  if (statvfs(folder.c_str(), &disk) != 0)
    throw EnvironmentError("the temporary folder {} has been removed", folder);
  const bool has_no_inodes = disk.f_files > 0 && disk.f_favail == 0;
  if (has_no_inodes || (disk.f_blocks > 0 && disk.f_bavail * disk.f_frsize < kFileBytes))
    throw EnvironmentError("there is no room in {}; free some, or set TMPDIR", folder);
}

}  // namespace diverge
