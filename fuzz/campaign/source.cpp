#include "fuzz/campaign/source.h"

#include <algorithm>
#include <array>

#include "engine/ir/text_format.h"
#include "fuzz/grammar/paths.h"

namespace diverge {
namespace {

constexpr const char* kMutants = "mutants";
constexpr double kMutationShare = 0.25;
// The rest always goes to the whole grammar, as a change can act at a distance.
constexpr double kAimedShare = 0.75;
// Mutating a handful of programs over and over explores less than generating does.
constexpr size_t kMinPoolSize = 20;
// Of the programs for Inductor, at least this share goes to each of its two code generators.
constexpr double kTritonShare = 0.2;
// Without a change to aim at. Its programs need no C++ compiler, and most of Inductor is common to both.
constexpr double kUsualTritonShare = 0.4;
constexpr double kExportShare = 0.05;
constexpr std::array kTritonFiles = {"triton", "simd", "tiling", "_inductor/choices", "_inductor/runtime"};
constexpr int kMostDraws = 32;

// Host code is mostly about what comes before a code generator, an exporter or a user's backend.
bool wants_host_code(const std::vector<std::string>& backends) {
  return std::ranges::all_of(backends, [](const std::string& name) {
    return name == "inductor" || name.find("eager") != std::string::npos;
  });
}

GrammarOptions for_backends(GrammarOptions grammar, const std::vector<std::string>& backends) {
  grammar.tensor_ops_only = !wants_host_code(backends);
  return grammar;
}

// The one without a name is the grammar as it was asked for.
std::vector<Shares::Way> ways_to_generate(const GrammarOptions& grammar, bool with_host_code) {
  constexpr double kFresh = 1 - kMutationShare;
  std::vector<Shares::Way> ways = {{kMutants, kMutationShare}};
  if (!grammar.for_torch || !grammar.ops.empty()) {
    ways.push_back({"", kFresh});
    return ways;
  }
  for (const std::string& focus : grammar.focus)
    ways.push_back({focus, kFresh / static_cast<double>(grammar.focus.size())});
  if (!grammar.focus.empty()) return ways;
  ways.insert(ways.end(), {{"", 0.1},
                           {"numerics", 0.07},
                           {"mutation", 0.08},
                           {"guards", 0.04},
                           {"grad", 0.05},
                           {"unbacked", 0.035},
                           {"large", 0.04},
                           {"corners", 0.15},
                           {"custom-ops", 0.02}});
  if (!with_host_code) return ways;
  ways.insert(ways.end(), {{"python", 0.12},
                           {"modules", 0.12},
                           {"control-flow", 0.05},
                           {"transforms", 0.04},
                           {"autocast", 0.025},
                           {"random", 0.025}});
  return ways;
}

}  // namespace

ProgramSource::ProgramSource(GrammarOptions grammar, std::vector<std::string> backends)
    : device_(grammar.device),
      is_focused_(!grammar.focus.empty() || !grammar.ops.empty()),
      focuses_(ways_to_generate(grammar, wants_host_code(backends))),
      generator_(for_backends(std::move(grammar), backends)),
      backends_(std::move(backends)) {}

std::vector<std::string> ProgramSource::paths_to_mix_in() const {
  if (!backends_.empty()) return {};
  return is_focused_ ? std::vector<std::string>{"triton"} : std::vector<std::string>{"triton", "export"};
}

void ProgramSource::mix_in(const std::vector<std::string>& paths, std::span<const Hunk> change) {
  const auto is_for_gpus = [](const Hunk& hunk) {
    return std::ranges::any_of(kTritonFiles,
                               [&](const char* part) { return hunk.file.find(part) != std::string::npos; });
  };
  const auto for_gpus = static_cast<double>(std::ranges::count_if(change, is_for_gpus));
  const double triton_share = change.empty() ? kUsualTritonShare
                                             : std::clamp(for_gpus / static_cast<double>(change.size()),
                                                          kTritonShare, 1 - kTritonShare);
  std::vector<Shares::Way> ways = {{"", 1 - triton_share}};
  for (const std::string& path : paths)
    ways.push_back({path, path == "triton" ? triton_share : kExportShare});
  paths_ = Shares(ways);
  mixed_in_ = paths;
}

Program ProgramSource::next(uint64_t seed, Origin& origin) {
  Rng rng(mix(seed, 3));
  Program program = draw(seed, origin);
  // Now and then any program, since a path may have learned to take it.
  const int draws = rng.chance(0.05) ? 1 : kMostDraws;
  for (int i = 1; i < draws && !suits_path(program, program.options.backend); ++i)
    program = draw(rng.next(), origin);
  if (backends_.empty()) choose_path(program, origin, rng);
  fit_to_path(program, device_, rng);
  return program;
}

void ProgramSource::choose_path(Program& program, Origin& origin, Rng& rng) const {
  std::string& path = program.options.backend;
  // A seed may name a path that this run does not take.
  if (has_to_be_mixed_in(path) && std::ranges::count(mixed_in_, path) == 0) path.clear();
  if (!path.empty() || mixed_in_.empty()) return;
  const int way = paths_.draw(rng);
  if (!can_move_to(program, paths_.name(way))) return;
  origin.path = way;
  path = paths_.name(way);
}

Program ProgramSource::draw(uint64_t seed, Origin& origin) {
  Rng rng(mix(seed, 1));
  origin = {};
  std::optional<Program> program;
  if (!opening_.empty()) {
    program = std::move(opening_.back());
    opening_.pop_back();
  }
  if (!program && aim_ && rng.chance(kAimedShare)) program = aim_->next(mix(seed, 2));
  while (!program) {
    origin.focus = focuses_.draw(rng);
    if (const std::string& focus = focuses_.name(origin.focus); focus != kMutants) {
      program = generator_.generate(seed, focus);
    } else if (const std::optional<Program> parent = pick(rng)) {
      program = generator_.mutate(*parent, pick(rng).value_or(*parent), rng.next());
    }
  }
  if (!backends_.empty()) program->options.backend = rng.pick(backends_);
  return std::move(*program);
}

void ProgramSource::record(const Origin& origin, const Shares::Outcome& outcome) {
  if (origin.focus >= 0) focuses_.record(origin.focus, outcome);
  if (origin.path >= 0) paths_.record(origin.path, outcome);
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
