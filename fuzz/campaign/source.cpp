#include "fuzz/campaign/source.h"

#include <algorithm>
#include <array>

#include "engine/ir/text_format.h"
#include "fuzz/grammar/paths.h"
#include "fuzz/stop.h"

namespace diverge {
namespace {

constexpr const char* kMutants = "mutants";
constexpr const char* kSifted = "sifted";
// Together they cost about as much as compiling one program.
constexpr int kDrawsToSift = 100;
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
// Half of the bugs lie before Inductor, where a program costs less than half as much. Aiming chooses for
// itself.
constexpr const char* kBeforeInductor = "aot_eager_decomp_partition";
constexpr double kBeforeInductorShare = 0.25;
constexpr std::array kTritonFiles = {"triton", "simd", "tiling", "_inductor/choices", "_inductor/runtime"};
constexpr int kMostDraws = 32;

bool is_for_gpus(std::string_view file) {
  return std::ranges::any_of(kTritonFiles, [&](const char* part) { return file.find(part) != file.npos; });
}

// Whether a program on this path, of those that are mixed in, can run through the file.
bool leads_to(const std::string& path, std::string_view file) {
  if (path == "export") return file.find("export") != file.npos;
  if (is_for_gpus(file)) return path == "triton";
  return path.empty() || (file.find("cpp") == file.npos && file.find("cpu") == file.npos);
}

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
  // It looks at PyTorch's own shape functions and decompositions, which a user's backend does not change.
  if (with_host_code && grammar.evaluator != nullptr &&
      (grammar.focus.empty() || std::ranges::count(grammar.focus, "corners") > 0))
    ways.push_back({kSifted, 0.12});
  if (!grammar.focus.empty()) return ways;
  // Few of the whole grammar's findings on PyTorch come from mutants.
  ways.front().share = 0.08;
  ways.insert(ways.end(), {{"", 0.12},
                           {"numerics", 0.05},
                           {"mutation", 0.06},
                           {"guards", 0.06},
                           {"grad", 0.08},
                           {"unbacked", 0.05},
                           {"large", 0.06},
                           {"corners", 0.04},
                           {"custom-ops", 0.03}});
  if (!with_host_code) return ways;
  ways.insert(ways.end(), {{"python", 0.12},
                           {"modules", 0.08},
                           {"control-flow", 0.06},
                           {"transforms", 0.06},
                           {"autocast", 0.04},
                           {"random", 0.03}});
  return ways;
}

}  // namespace

ProgramSource::ProgramSource(GrammarOptions grammar, std::vector<std::string> backends, bool shares_time)
    : device_(grammar.device),
      is_focused_(!grammar.focus.empty() || !grammar.ops.empty()),
      shares_time_(shares_time),
      sieve_([target = grammar.evaluator](const Program& program) {
        return target ? target->doubts(program) : std::vector<std::string>();
      }),
      focuses_(ways_to_generate(grammar, wants_host_code(backends))),
      generator_(for_backends(std::move(grammar), backends)),
      backends_(std::move(backends)) {}

std::vector<std::string> ProgramSource::paths_to_mix_in() const {
  if (!backends_.empty()) return {};
  if (is_focused_) return {"triton"};
  return {"triton", "export", kBeforeInductor};
}

void ProgramSource::mix_in(const std::vector<std::string>& paths, std::span<const Hunk> change) {
  const auto for_gpus = static_cast<double>(std::ranges::count_if(change, is_for_gpus, &Hunk::file));
  const double triton_share = change.empty() ? kUsualTritonShare
                                             : std::clamp(for_gpus / static_cast<double>(change.size()),
                                                          kTritonShare, 1 - kTritonShare);
  std::vector<Shares::Way> ways = {{"", 1 - triton_share}};
  for (const std::string& path : paths) {
    if (path != kBeforeInductor) {
      ways.push_back({path, path == "triton" ? triton_share : kExportShare});
    } else if (change.empty()) {
      ways.push_back({path, kBeforeInductorShare});
    }
  }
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
  // A seed may name a path that this run does not take, or that misses its aim.
  if (has_to_be_mixed_in(path) &&
      (std::ranges::count(mixed_in_, path) == 0 || (!origin.file.empty() && !leads_to(path, origin.file))))
    path.clear();
  if (!path.empty() || mixed_in_.empty()) return;
  int way = paths_.draw(rng);
  for (int i = 1; i < kMostDraws && !origin.file.empty() && !leads_to(paths_.name(way), origin.file); ++i)
    way = paths_.draw(rng);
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
  if (!program && aim_ && rng.chance(kAimedShare)) {
    program = aim_->next(mix(seed, 2));
    if (program) origin.file = aim_->latest().file;
  }
  while (!program) {
    origin.focus = focuses_.draw(rng);
    if (const std::string& focus = focuses_.name(origin.focus); focus == kSifted) {
      program = sift(origin, rng);
    } else if (focus != kMutants) {
      program = generator_.generate(seed, focus);
    } else if (const std::optional<Program> parent = pick(rng)) {
      program = generator_.mutate(*parent, pick(rng).value_or(*parent), rng.next());
    }
  }
  if (!backends_.empty()) program->options.backend = rng.pick(backends_);
  return std::move(*program);
}

std::optional<Program> ProgramSource::sift(const Origin& origin, Rng& rng) {
  const double start = clock_seconds();
  std::optional<Program> program =
      sieve_.pick(kDrawsToSift, [&] { return generator_.generate_corner(rng.next()); });
  // A program is counted when it has run, and a draw that gave none is counted here.
  record(origin, {program ? 0 : 1, clock_seconds() - start});
  return program;
}

void ProgramSource::record(const Origin& origin, const Shares::Outcome& outcome) {
  if (!shares_time_) return;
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
  sieve_.learn(program, run.verdict);
  if (aim_) aim_->learn(program, run);
}

void ProgramSource::discourage(const Program& minimized, const Blame& blame) {
  generator_.discourage(minimized);
  if (aim_ && !blame.cure.empty()) aim_->settle(blame.cure);
}

}  // namespace diverge
