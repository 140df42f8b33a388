// The memory that a campaign's supervisor shares with its job processes. A job may die at any instruction,
// so there are no locks, and whatever matters for longer than the run goes to the corpus instead.
#pragma once

#include <array>
#include <atomic>
#include <span>
#include <string>
#include <vector>

#include "corpus/records.h"

namespace diverge {

// Text with one writer. Longer text is cut.
template <size_t Capacity>
class SharedText {
 public:
  void set(std::string_view text) {
    size_ = 0;
    size_ = text.copy(bytes_, Capacity);
  }
  std::string get() const { return {bytes_, size_}; }

 private:
  std::atomic<size_t> size_ = 0;
  char bytes_[Capacity];  // not initialized, so that untouched pages take no memory
};

// A set of hashes in constant space. Once it is crowded, some that are new pass for old.
class FeatureSet {
 public:
  // Whether it was new.
  bool insert(uint64_t feature);
  int64_t size() const { return size_; }

 private:
  std::array<std::atomic<uint64_t>, 1 << 17> words_{};
  std::atomic<int64_t> size_ = 0;
};

enum class Activity : uint8_t { Starting, Generating, Searching, Minimizing };

struct JobSlot {
  std::atomic<Activity> activity = Activity::Starting;
  std::atomic<int64_t> heartbeat = 0;
  std::atomic<uint64_t> claim = 0;       // a hash of the signature that it works on
  std::atomic<uint64_t> generating = 0;  // the seed, while that is its activity
  // How often it has died since it last got through the programs in `running`.
  std::atomic<int> deaths = 0;
  SharedText<4096> error;  // why it gave up
  SharedText<1 << 22> running;

  // Records what is about to run, for the next process of this job in case this one dies of it.
  void set_running(std::span<const Program> programs);
  std::vector<Program> get_running() const;
};

struct Scoreboard {
  std::atomic<bool> stop = false;
  std::atomic<int64_t> tickets = 0;     // programs that jobs have set out to run
  std::atomic<int64_t> next_index = 0;  // in the stream of seeds
  std::atomic<int64_t> programs = 0;
  std::atomic<int64_t> compared = 0;
  std::atomic<int64_t> inconclusive = 0;
  std::atomic<int64_t> invalid = 0;
  std::atomic<int64_t> diverged = 0;
  std::atomic<int64_t> old = 0;         // divergences that the baseline has too
  std::atomic<int64_t> unexamined = 0;  // those that it does not have, and that there was no time for
  std::atomic<int64_t> dropped = 0;     // divergences that never failed alone
  std::atomic<int64_t> postponed = 0;   // and those that went to the backlog
  std::atomic<int64_t> stored = 0;      // grows after each change to the findings is on disk
  // Both are set by the first job, once its target has started.
  SharedText<4096> note;
  SharedText<64> run;
  FeatureSet features;

  void count(const Verdict& verdict);
  Counts counts() const { return {programs, compared, inconclusive, invalid, diverged}; }
};

// A scoreboard and a slot for each job, in memory that survives a fork.
class SharedMemory {
 public:
  explicit SharedMemory(int jobs);
  SharedMemory(const SharedMemory&) = delete;
  ~SharedMemory();

  Scoreboard& scoreboard() const { return *scoreboard_; }
  std::span<JobSlot> slots() const { return slots_; }

 private:
  size_t size_;
  Scoreboard* scoreboard_;
  std::span<JobSlot> slots_;
};

}  // namespace diverge
