#include "fuzz/campaign/source.h"

#include <algorithm>
#include <array>

#include "engine/ir/text_format.h"
#include "fuzz/grammar/paths.h"

namespace diverge {
namespace {

constexpr double kMutationShare = 0.25;
// The rest always goes to the whole grammar, as a change can act at a distance.
constexpr double kAimedShare = 0.75;
// Mutating a handful of programs over and over explores less than generating does.
constexpr size_t kMinPoolSize = 20;
// Of the programs for Inductor, at least this share goes to each of its two code generators.
constexpr double kTritonShare = 0.2;
constexpr std::array kTritonFiles = {"triton", "simd", "tiling", "_inductor/choices", "_inductor/runtime"};
constexpr int kMostDraws = 32;

// Host code is mostly about what comes before a code generator, an exporter or a user's backend.
GrammarOptions for_backends(GrammarOptions grammar, const std::vector<std::string>& backends) {
  const auto is_usual = [](const std::string& name) {
    return name == "inductor" || name.find("eager") != std::string::npos;
  };
  grammar.tensor_ops_only = !std::ranges::all_of(backends, is_usual);
  return grammar;
}

}  // namespace

ProgramSource::ProgramSource(GrammarOptions grammar, std::vector<std::string> backends)
    : device_(grammar.device),
      generator_(for_backends(std::move(grammar), backends)),
      backends_(std::move(backends)) {}

void ProgramSource::mix_in_triton(std::span<const Hunk> change) {
  const auto is_for_gpus = [](const Hunk& hunk) {
    return std::ranges::any_of(kTritonFiles,
                               [&](const char* part) { return hunk.file.find(part) != std::string::npos; });
  };
  const auto for_gpus = static_cast<double>(std::ranges::count_if(change, is_for_gpus));
  triton_share_ = std::clamp(for_gpus / std::max(1.0, static_cast<double>(change.size())), kTritonShare,
                             1 - kTritonShare);
}

Program ProgramSource::next(uint64_t seed) {
  Rng rng(mix(seed, 3));
  Program program = draw(seed);
  // Now and then any program, since a path may have learned to take it.
  const int draws = rng.chance(0.05) ? 1 : kMostDraws;
  for (int i = 1; i < draws && !suits_path(program, program.options.backend); ++i) program = draw(rng.next());
  if (program.options.backend.empty() && rng.chance(triton_share_) && suits_path(program, "triton"))
    program.options.backend = "triton";
  // A seed from another run may name a path that this one does not take.
  if (backends_.empty() && !is_mixed_in(program.options.backend, triton_share_ > 0))
    program.options.backend.clear();
  fit_to_path(program, device_, rng);
  return program;
}

Program ProgramSource::draw(uint64_t seed) {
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
