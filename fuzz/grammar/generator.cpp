#include "fuzz/grammar/generator.h"

#include <algorithm>

#include <set>
#include "engine/core/text.h"
#include "fuzz/grammar/dwell.h"
#include "fuzz/grammar/mutate.h"
#include "fuzz/grammar/productions.h"
#include "fuzz/grammar/steering.h"

namespace diverge {
namespace {

void validate(const GrammarOptions& options) {
  const std::vector<std::string>& focuses = focus_names();
  for (const std::string& focus : options.focus) {
    if (std::find(focuses.begin(), focuses.end(), focus) == focuses.end()) {
      throw BadInput("unknown focus '{}' (there are {}){}", focus, join(focuses), suggestion(focus, focuses));
    }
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
  static const std::vector<std::string> kNames = {"numerics",   "guards",   "unbacked", "zero-tensors",
                                                  "custom-ops", "mutation", "grad",     "large"};
  return kNames;
}

struct Generator::State {
  GrammarOptions options;
  grammar::Steering steering;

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

Program Generator::generate(uint64_t seed) const {
  constexpr int kAttempts = 50;
  Rng rng(seed);
  for (int attempt = 1;; ++attempt) {
    grammar::Builder builder(state_->options, grammar::draw_style(state_->options, rng), rng);
    grammar::grow(builder, builder.style.statements);
    Program program = grammar::finish(builder);
    if (attempt == kAttempts || (count_ops(program) > 0 && rng.chance(state_->steering.welcome(program))))
      return program;
  }
}

std::optional<Program> Generator::mutate(const Program& program, const Program& donor, uint64_t seed) const {
  Rng rng(seed);
  return state_->if_welcome(grammar::mutate(state_->options, program, donor, rng), rng);
}

std::optional<Program> Generator::generate_around(const std::vector<std::string>& ops, uint64_t seed) const {
  Rng rng(seed);
  return state_->if_welcome(grammar::generate_around(state_->options, ops, rng), rng);
}

std::optional<Program> Generator::vary(const Program& program, const std::vector<std::string>& ops,
                                       uint64_t seed) const {
  Rng rng(seed);
  return state_->if_welcome(grammar::vary(state_->options, program, ops, rng), rng);
}

std::vector<Program> Generator::plain_calls() const {
  constexpr int kMostPerOp = 4;
  Rng rng(0);
  std::vector<Program> programs;
  std::map<std::string, int> counts;
  for (const ForeignCall& call : state_->options.foreign) {
    if (!grammar::is_preloaded(call) || ++counts[call.op] > kMostPerOp) continue;
    if (counts[call.op] == 1) programs.push_back(grammar::plain_call(state_->options, call, true, rng));
    programs.push_back(grammar::plain_call(state_->options, call, false, rng));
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
