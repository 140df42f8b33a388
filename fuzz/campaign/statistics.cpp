#include "fuzz/campaign/statistics.h"

#include <array>

#include "oracles/judge/judge.h"

namespace diverge {

void Statistics::add(const Program& program, const Run& run) {
  const Verdict& verdict = run.verdict;
  ++program_;
  compared_ = verdict.compared;
  for_each_compiled_node(program, [&](const Node& node) { add_node(node); });
  if (has_host_code(program)) count(Topic::Feature, "host code");
  if (is_mostly_eager(run)) count(Topic::Feature, "mostly left to eager by graph breaks");
  for (const Step& step : program.steps) add_step(step);

  constexpr std::array kDynamic = {"dynamic=off", "dynamic=auto", "dynamic=on"};
  const Options& options = program.options;
  count(Topic::Feature, kDynamic.at(static_cast<int>(options.dynamic)));
  if (options.fullgraph) count(Topic::Feature, "fullgraph");
  if (!options.backend.empty()) count(Topic::Feature, "backend=" + options.backend);
  for (const auto& [setting, value] : options.settings) count(Topic::Feature, setting);
  if (program.calls().size() > 1) count(Topic::Feature, "several calls");
  for (const std::string& op : run.host_calls) count(Topic::Feature, "host call: " + op);

  if (verdict.outcome == Outcome::Inconclusive) count(Topic::Reason, normalize_message(verdict.reason));
}

void Statistics::add_node(const Node& node) {
  switch (node.kind) {
    case NodeKind::Op: count(Topic::Op, node.op->name); break;
    case NodeKind::Foreign:
      if (!is_glue(node)) count(Topic::Op, general_name(node));
      break;
    case NodeKind::Custom: count(Topic::Feature, "custom op"); break;
    case NodeKind::Region: count(Topic::Feature, node.region->name); break;
  }
  if (node.form == Form::InPlace) count(Topic::Feature, "in-place op");
  if (node.form == Form::Out) count(Topic::Feature, "out= op");
  if (node.mode != nullptr) count(Topic::Feature, node.mode->name);
}

void Statistics::add_step(const Step& step) {
  if (std::holds_alternative<BackwardStep>(step)) count(Topic::Feature, "backward");
  if (std::holds_alternative<WriteStep>(step)) count(Topic::Feature, "write between steps");
  if (std::holds_alternative<RestartStep>(step)) count(Topic::Feature, "restart");
  if (const auto* call = std::get_if<CallStep>(&step)) {
    for (const Node& node : call->setup.body.nodes) {
      if (node.op && node.op->family == Family::Input) count(Topic::Op, node.op->name);
      if (node.op && node.op->aliasing != Aliasing::Fresh) count(Topic::Feature, "view as an input");
    }
  }
}

void Statistics::count(Topic topic, std::string_view name) {
  CountsByName& by_name = counts_[topic];
  auto entry = by_name.find(name);
  if (entry == by_name.end()) entry = by_name.emplace(name, Count{}).first;
  Count& count = entry->second;
  if (count.last_program != program_) count = {count.programs + 1, count.compared + compared_, program_};
}

std::vector<Tally> Statistics::take() {
  std::vector<Tally> tallies;
  for (const auto& [topic, by_name] : counts_) {
    for (const auto& [name, count] : by_name)
      tallies.push_back({topic, name, count.programs, count.compared});
  }
  counts_.clear();
  return tallies;
}

}  // namespace diverge
