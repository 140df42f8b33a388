#include "fuzz/campaign/source.h"

#include "engine/ir/text_format.h"

namespace diverge {
namespace {

constexpr double kMutationShare = 0.25;
// The rest always goes to the whole grammar, as a change can act at a distance.
constexpr double kAimedShare = 0.75;
// Mutating a handful of programs over and over explores less than generating does.
constexpr size_t kMinPoolSize = 20;

}  // namespace

ProgramSource::ProgramSource(GrammarOptions grammar, std::vector<std::string> backends)
    : generator_(std::move(grammar)), backends_(std::move(backends)) {}

Program ProgramSource::next(uint64_t seed) {
  Rng rng(mix(seed, 1));
  std::optional<Program> program;
  if (!opening_.empty()) {
    program = std::move(opening_.back());
    opening_.pop_back();
  }
  if (!program && aim_ && rng.chance(kAimedShare)) program = aim_->next(mix(seed, 2));
  if (!program && rng.chance(kMutationShare)) {
    const std::optional<Program> parent = pick(rng);
    const std::optional<Program> donor = pick(rng);
    if (parent) program = generator_.mutate(*parent, donor ? *donor : *parent, seed);
  }
  if (!program) program = generator_.generate(seed);
  if (!backends_.empty()) program->options.backend = rng.pick(backends_);
  return std::move(*program);
}

std::optional<Program> ProgramSource::pick(Rng& rng) const {
  if (!pinned_.empty() && rng.chance(0.5)) return rng.pick(pinned_);
  if (pool_.size() < kMinPoolSize) return std::nullopt;
  // A long program does something new more often than a short one, so the pool drifts towards long ones.
  const std::string& first = rng.pick(pool_);
  const std::string& second = rng.pick(pool_);
  try {
    return parse_program(first.size() <= second.size() ? first : second);
  } catch (const BadInput&) {
    return std::nullopt;  // a seed from a release with other ops
  }
}

void ProgramSource::keep(std::string program) {
  if (pool_.size() < kPoolSize) pool_.emplace_back();
  pool_[kept_++ % kPoolSize] = std::move(program);
}

void ProgramSource::pin(Program program) { pinned_.push_back(std::move(program)); }

void ProgramSource::observe(const Program& program, const Run& run) {
  if (aim_) aim_->learn(program, run);
}

void ProgramSource::discourage(const Program& minimized, const Blame& blame) {
  generator_.discourage(minimized);
  if (aim_ && !blame.cure.empty()) aim_->settle(blame.cure);
}

}  // namespace diverge
