// What the machine has to give a worker, so that its lack of it is not taken for the compiler's fault.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace diverge {

// The type of the failure of a worker that has outgrown its allowance.
inline constexpr std::string_view kOutOfMemory = "OutOfMemory";
// No program that a compiler handles well needs this much.
inline constexpr int64_t kRunawayBytes = int64_t{4} << 30;

// The machine's memory, or the least that a cgroup of this process allows. The arguments are for tests.
int64_t memory_limit(const std::string& membership = "/proc/self/cgroup",
                     const std::string& mount = "/sys/fs/cgroup");

// What one worker and its children may use: half of the limit, or on a small machine most of it.
int64_t memory_allowance();

// Throws EnvironmentError if a worker that has `address_space` bytes mapped is short of memory, or cannot
// write or load files in `folder`. It takes microseconds, and so can follow any failure.
void require_resources(const std::string& folder, int64_t address_space);

}  // namespace diverge
