#include "fuzz/grammar/steering.h"

#include <algorithm>
#include <array>

#include "engine/core/rng.h"

namespace diverge::grammar {
namespace {

// Whole kinds of program cannot be compiled or compared without these.
constexpr std::array kNeededSettings = {"capture_", "fallback_random", "vec_isa_ok", "hook_guards",
                                        "block",    "unroll_",         "persistent_"};

// The op's name, and its neutral scalars and choices: x * 1 is another thing to a compiler than x * 3.
uint64_t kind_of(const Node& node) {
  uint64_t hash =
      mix(node.kind == NodeKind::Custom ? 0 : hash_text(general_name(node)), static_cast<int>(node.form));
  for (size_t i = 0; node.op != nullptr && i < node.op->params.size(); ++i) {
    const Arg& arg = node.args[i];
    const Param& param = node.op->params[i];
    if (param.fallback == arg) continue;
    if (arg.is<std::string>()) hash = mix(hash, hash_text(arg.text()));
    if (param.kind == ParamKind::Operand && arg.is_number() && (arg.number() == 0 || arg.number() == 1))
      hash = mix(hash, arg.number() == 0 ? 0 : 1);
  }
  return hash;
}

// Hashes, sorted and without repeats.
std::vector<uint64_t> traits_of(const Program& program) {
  std::vector<uint64_t> traits;
  std::vector<uint64_t> producers(program.function.value_count);
  for_each_node(program.function.body, [&](const Node& node) {
    if (is_glue(node)) return;
    const uint64_t kind = kind_of(node);
    traits.push_back(kind);
    for_each_ref(node.args, [&](const Arg& arg) {
      if (producers[arg.ref().id] != 0) traits.push_back(mix(producers[arg.ref().id], kind));
    });
    for (Ref result : node.results) producers[result.id] = kind;
  });
  for (const CallStep* call : program.calls()) {
    for (const Node& node : call->setup.body.nodes) {
      if (node.op == nullptr || node.op->family != Family::Input) continue;
      const bool is_data = node.op->find_param("seed") >= 0 || node.op->name == "tensor";
      if (!is_data) traits.push_back(hash_text(node.op->name));
      if (is_data && node.args[1].is<DType>() && node.args[1] != Arg(DType::Float32))
        traits.push_back(hash_text(name(node.args[1].dtype())));
    }
  }
  for_each_node(program.state.body, [&](const Node& node) {
    if (!is_glue(node)) traits.push_back(kind_of(node));
  });
  for (const Step& step : program.steps) traits.push_back(step.index());
  for (const auto& setting : program.options.settings) traits.push_back(hash_text(setting.first));
  if (!program.options.backend.empty()) traits.push_back(hash_text(program.options.backend));
  std::sort(traits.begin(), traits.end());
  traits.erase(std::unique(traits.begin(), traits.end()), traits.end());
  return traits;
}

}  // namespace

void Steering::note_known_bug(const Program& minimized) {
  ++recipes_[traits_of(minimized)];
  // A fault behind an optional setting shows with many ops, each of which would be minimized in turn.
  std::vector<uint64_t> optional;
  for (const auto& [setting, value] : minimized.options.settings) {
    const auto is_it = [&](const char* part) { return setting.find(part) != std::string::npos; };
    if (std::ranges::none_of(kNeededSettings, is_it)) optional.push_back(hash_text(setting));
  }
  std::ranges::sort(optional);
  if (!optional.empty()) ++recipes_[optional];
}

void Steering::note_run(const Program& program, bool wasted) {
  for (uint64_t trait : traits_of(program)) {
    // A trait that has never wasted a run needs no record, which keeps the table small.
    if (!wasted && !records_.contains(trait)) continue;
    Record& record = records_[trait];
    ++record.runs;
    record.wasted += wasted ? 1 : 0;
  }
}

double Steering::welcome(const Program& program) const {
  // Never zero: a program with one bug's recipe may well hold another bug.
  constexpr double kFloor = 0.1;
  // A trait is held against a program once clearly more of its runs are wasted than of all runs.
  constexpr double kUsualWaste = 0.3;
  constexpr int kPriorRuns = 3;
  if (recipes_.empty() && records_.empty()) return 1;
  const std::vector<uint64_t> traits = traits_of(program);
  double probability = 1;
  for (const auto& [recipe, hits] : recipes_) {
    if (std::includes(traits.begin(), traits.end(), recipe.begin(), recipe.end()))
      probability = std::min(probability, 1.0 / (1 + hits));
  }
  for (uint64_t trait : traits) {
    const auto found = records_.find(trait);
    if (found == records_.end()) continue;
    const double waste = static_cast<double>(found->second.wasted) / (found->second.runs + kPriorRuns);
    if (waste > kUsualWaste) probability = std::min(probability, 1 - 3 * (waste - kUsualWaste));
  }
  return std::max(probability, kFloor);
}

}  // namespace diverge::grammar
