#include "fuzz/campaign/scoreboard.h"

#include <sys/mman.h>

#include <new>

#include "engine/core/rng.h"
#include "engine/core/text.h"
#include "engine/ir/text_format.h"

namespace diverge {

bool FeatureSet::insert(uint64_t feature) {
  const uint64_t position = mix(feature, 0);
  const uint64_t bit = uint64_t{1} << (position % 64);
  std::atomic<uint64_t>& word = words_[position / 64 % words_.size()];
  if ((word.load(std::memory_order_relaxed) & bit) || (word.fetch_or(bit) & bit)) return false;
  ++size_;
  return true;
}

void JobSlot::set_running(std::span<const Program> programs) {
  std::string text;
  for (const Program& program : programs) text.append(to_text(program)).push_back('\0');
  running.set(text);
}

std::vector<Program> JobSlot::get_running() const {
  std::vector<std::string> texts = split(running.get(), '\0');
  std::vector<Program> programs;
  // The last piece is empty, or a program that did not fit.
  for (size_t i = 0; i + 1 < texts.size(); ++i) programs.push_back(parse_program(texts[i]));
  return programs;
}

void Scoreboard::count(const Verdict& verdict) {
  ++programs;
  compared += verdict.compared;
  inconclusive += verdict.outcome == Outcome::Inconclusive;
  invalid += verdict.outcome == Outcome::Invalid;
  diverged += verdict.diverges();
  old += verdict.standing == Standing::Old;
}

SharedMemory::SharedMemory(int jobs) : size_(sizeof(Scoreboard) + jobs * sizeof(JobSlot)) {
  void* memory = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw EnvironmentError("there is not enough memory for {} jobs", jobs);
  scoreboard_ = new (memory) Scoreboard;
  slots_ = {reinterpret_cast<JobSlot*>(scoreboard_ + 1), static_cast<size_t>(jobs)};
  for (JobSlot& slot : slots_) new (&slot) JobSlot;
}

SharedMemory::~SharedMemory() { munmap(scoreboard_, size_); }

}  // namespace diverge
