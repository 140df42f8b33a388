#include "fuzz/grammar/generator.h"

#include <algorithm>

#include <array>
#include <set>
#include "engine/core/text.h"
#include "fuzz/grammar/dwell.h"
#include "fuzz/grammar/mutate.h"
#include "fuzz/grammar/productions.h"
#include "fuzz/grammar/steering.h"

namespace diverge {
namespace {

using Focuses = std::set<std::string>;

// Each has files of rules in the folder `host`.
constexpr std::array kHostFocuses = {"python", "modules", "autocast", "control-flow", "transforms", "random"};

bool is_host_focus(const std::string& focus) { return std::ranges::count(kHostFocuses, focus) > 0; }

// Empty for a program of tensor ops alone.
Focuses draw_host_focuses(const GrammarOptions& options, const std::vector<std::string>& focuses, Rng& rng) {
  constexpr double kHostShare = 0.5;
  constexpr double kMixedShare = 0.15;
  if (!options.host || !options.ops.empty()) return {};
  // In the order of kHostFocuses. A program that tests only Dynamo is cheap, so there are many.
  const auto any = [&] { return kHostFocuses[rng.weighted({9, 4, 1.5, 2, 2, 1.5})]; };
  const std::string first = !focuses.empty()                                     ? rng.pick(focuses)
                            : !options.tensor_ops_only && rng.chance(kHostShare) ? any()
                                                                                 : "";
  if (!is_host_focus(first)) return {};
  return rng.chance(kMixedShare) ? Focuses{first, any()} : Focuses{first};
}

// A few tensor ops for the scenes to work on and around.
void make_room_for_scenes(grammar::Style& style, const Focuses& focuses, Rng& rng) {
  using grammar::Theme;
  const bool only_python = focuses == Focuses{"python"};
  style.statements = static_cast<int>(rng.between(1, only_python ? 2 : 4));
  style.calls = focuses.contains("python") ? rng.pick({2, 2, 3}) : rng.pick({1, 2, 2});
  for (grammar::Extent& extent : style.extents) {
    const bool varies = rng.chance(0.2);
    for (int call = 0; call < grammar::kMaxCalls; ++call)
      extent[call] = std::clamp<int64_t>(extent[varies && call < style.calls ? call : 0], 1, 17);
  }
  if (rng.chance(0.85)) style.dtypes = {DType::Float32};
  for (const Theme theme : {Theme::Unbacked, Theme::ZeroTensors, Theme::Large})
    style.themes.reset(static_cast<int>(theme));
  if (!only_python && rng.chance(0.4)) style.themes.set(static_cast<int>(Theme::Grad));
  style.rejected = style.subclass = false;
  style.marks = style.special_values = 0;
}

// The program that the builder holds, with what only the target can evaluate.
std::optional<Program> complete(grammar::Builder& builder, const Focuses& focuses,
                                const std::string& cue = "") {
  Program program = grammar::finish(builder);
  const std::optional<HostGrammar>& host = builder.options.host;
  if (!focuses.empty()) return host->add_host_code(std::move(program), focuses, cue, builder.rng);
  return host && builder.style.has(grammar::Theme::Large) ? host->enlarge(program, builder.rng) : program;
}

void validate(const GrammarOptions& options) {
  const std::vector<std::string>& focuses = focus_names();
  for (const std::string& focus : options.focus) {
    if (std::find(focuses.begin(), focuses.end(), focus) == focuses.end()) {
      throw BadInput("unknown focus '{}' (there are {}){}", focus, join(focuses), suggestion(focus, focuses));
    }
    if (is_host_focus(focus) && (!options.for_torch || !options.ops.empty()))
      throw BadInput("the focus '{}' is about PyTorch's Python: it needs --python, and takes no --ops",
                     focus);
  }
  std::vector<std::string> names;
  for (const Op& op : catalog()) {
    if (op.is_tensor_op()) names.emplace_back(op.name);
  }
  for (const ForeignCall& call : options.foreign) names.push_back(call.op);
  double total = 0;
  for (const auto& [op, weight] : options.ops) {
    if (std::find(names.begin(), names.end(), op) == names.end())
      throw BadInput("unknown op '{}'{}", op, suggestion(op, names));
    total += weight;
  }
  if (!options.ops.empty() && !(total > 0)) throw BadInput("at least one op needs a positive weight");
}

}  // namespace

const std::vector<std::string>& focus_names() {
  static const std::vector<std::string> kNames = [] {
    std::vector<std::string> names = {"numerics", "guards", "unbacked", "zero-tensors", "custom-ops",
                                      "mutation", "grad",   "large",    "corners"};
    names.insert(names.end(), kHostFocuses.begin(), kHostFocuses.end());
    return names;
  }();
  return kNames;
}

struct Generator::State {
  GrammarOptions options;
  grammar::Steering steering;

  std::optional<Program> mutate_host_code(const Program& program, Rng& rng) const {
    if (!options.host || options.tensor_ops_only) return std::nullopt;
    return options.host->mutate(program, rng);
  }

  // The same lines often print the code for a small tensor and for one past a threshold.
  std::optional<Program> maybe_enlarged(std::optional<Program> program, Rng& rng) const {
    constexpr double kEnlargedShare = 0.2;
    if (!program || !options.host || !rng.chance(kEnlargedShare)) return program;
    return options.host->enlarge(*program, rng).value_or(*program);
  }

  std::optional<Program> if_welcome(std::optional<Program> program, Rng& rng) const {
    return program && count_ops(*program) > 0 && rng.chance(steering.welcome(*program)) ? program
                                                                                        : std::nullopt;
  }
};

Generator::Generator(GrammarOptions options) {
  validate(options);
  if (!options.ops.empty()) {
    std::erase_if(options.foreign, [&](const ForeignCall& call) {
      return !options.ops.contains(call.op) || options.ops.at(call.op) <= 0;
    });
  }
  std::stable_partition(options.foreign.begin(), options.foreign.end(), grammar::is_preloaded);
  state_ = std::make_unique<State>(State{std::move(options)});
}

Generator::~Generator() = default;

Program Generator::generate(uint64_t seed, const std::string& focus) const {
  constexpr int kAttempts = 50;
  const std::vector<std::string> wanted = focus.empty() ? state_->options.focus : std::vector{focus};
  Rng rng(seed);
  for (int attempt = 1;; ++attempt) {
    // The last attempt is one that cannot fail.
    const bool is_last = attempt == kAttempts;
    const Focuses focuses = is_last ? Focuses{} : draw_host_focuses(state_->options, wanted, rng);
    grammar::Style style = grammar::draw_style(state_->options, wanted, rng);
    if (!focuses.empty()) make_room_for_scenes(style, focuses, rng);
    grammar::Builder builder(state_->options, std::move(style), rng);
    grammar::grow(builder, builder.style.statements);
    if (is_last) return grammar::finish(builder);
    if (std::optional<Program> program = state_->if_welcome(complete(builder, focuses), rng))
      return std::move(*program);
  }
}

std::optional<Program> Generator::generate_corner(uint64_t seed) const {
  Rng rng(seed);
  grammar::Style style = grammar::draw_style(state_->options, {"corners"}, rng);
  // A call that stands alone hides nothing by being odd in several ways.
  style.special_values = rng.pick({0.0, 0.6});
  style.odd_layout = 0.5;
  grammar::Builder builder(state_->options, std::move(style), rng);
  grammar::corner_call(builder);
  if (builder.draft.node_count() == 0) return std::nullopt;
  Program program = grammar::finish(builder);
  program.options = {};
  return count_ops(program) > 0 ? std::optional(std::move(program)) : std::nullopt;
}

std::optional<Program> Generator::mutate(const Program& program, const Program& donor, uint64_t seed) const {
  Rng rng(seed);
  return state_->if_welcome(has_host_code(program) ? state_->mutate_host_code(program, rng)
                                                   : grammar::mutate(state_->options, program, donor, rng),
                            rng);
}

std::optional<Program> Generator::generate_around(const std::vector<std::string>& ops, uint64_t seed) const {
  Rng rng(seed);
  return state_->if_welcome(state_->maybe_enlarged(grammar::generate_around(state_->options, ops, rng), rng),
                            rng);
}

std::vector<std::string> Generator::cues_in(std::string_view text) const {
  const GrammarOptions& options = state_->options;
  return options.host && !options.tensor_ops_only ? options.host->cues_in(text) : std::vector<std::string>();
}

std::optional<Program> Generator::generate_with(const std::string& cue, uint64_t seed) const {
  Rng rng(seed);
  const Focuses all = state_->options.host->focuses_with(cue);
  const Focuses focuses = {rng.pick(std::vector(all.begin(), all.end()))};
  grammar::Style style = grammar::draw_style(state_->options, rng);
  make_room_for_scenes(style, focuses, rng);
  grammar::Builder builder(state_->options, std::move(style), rng);
  grammar::grow(builder, 1);
  return state_->if_welcome(complete(builder, focuses, cue), rng);
}

std::optional<Program> Generator::vary(const Program& program, const std::vector<std::string>& ops,
                                       uint64_t seed) const {
  Rng rng(seed);
  if (has_host_code(program)) return state_->if_welcome(state_->mutate_host_code(program, rng), rng);
  return state_->if_welcome(state_->maybe_enlarged(grammar::vary(state_->options, program, ops, rng), rng),
                            rng);
}

std::vector<Program> Generator::plain_calls() const {
  constexpr int kMostPerOp = 4;
  Rng rng(0);
  std::vector<Program> programs;
  std::map<std::string, int> counts;
  for (const ForeignCall& call : state_->options.foreign) {
    if (!grammar::is_preloaded(call) || ++counts[call.op] > kMostPerOp) continue;
    const auto add = [&](grammar::Operands operands) {
      programs.push_back(grammar::plain_call(state_->options, call, operands, rng));
    };
    if (counts[call.op] == 1) add(grammar::Operands::WithGrad);
    // Guessed values are all positive.
    add(counts[call.op] % 2 == 1 ? grammar::Operands::Own : grammar::Operands::Drawn);
  }
  std::erase_if(programs, [](const Program& program) { return count_ops(program) == 0; });
  return programs;
}

std::vector<std::string> Generator::callable() const {
  std::set<std::string> names;
  for (const Op& op : catalog()) {
    if (op.is_tensor_op() || op.name.starts_with("sym_")) names.emplace(op.name);
  }
  for (const ForeignCall& call : state_->options.foreign) names.insert(call.function.body.nodes.at(0).callee);
  return {names.begin(), names.end()};
}

void Generator::discourage(const Program& minimized) { state_->steering.note_known_bug(minimized); }

void Generator::learn(const Program& program, bool wasted) { state_->steering.note_run(program, wasted); }

}  // namespace diverge
