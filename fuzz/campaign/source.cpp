#include "fuzz/campaign/source.h"

#include "engine/ir/text_format.h"

namespace diverge {
namespace {

constexpr double kMutationShare = 0.25;
// Mutating a handful of programs over and over explores less than generating does.
constexpr size_t kMinPoolSize = 20;

}  // namespace

ProgramSource::ProgramSource(GrammarOptions grammar, std::string backend)
    : generator_(std::move(grammar)), backend_(std::move(backend)) {}

Program ProgramSource::next(uint64_t seed) const {
  Rng rng(mix(seed, 1));
  std::optional<Program> program;
  if (rng.chance(kMutationShare)) {
    const std::optional<Program> parent = pick(rng);
    const std::optional<Program> donor = pick(rng);
    if (parent) program = generator_.mutate(*parent, donor ? *donor : *parent, seed);
  }
  if (!program) program = generator_.generate(seed);
  if (!backend_.empty()) program->options.backend = backend_;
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

void ProgramSource::discourage(const Program& minimized) { generator_.discourage(minimized); }

}  // namespace diverge
