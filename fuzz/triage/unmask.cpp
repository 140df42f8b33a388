#include "fuzz/triage/unmask.h"

#include <algorithm>

#include "engine/ir/edit.h"
#include "engine/ir/text_format.h"
#include "fuzz/triage/isolate.h"
#include "oracles/likeness.h"
#include "oracles/torch/foreign.h"

namespace diverge {
namespace {

// Each costs a run or two.
constexpr size_t kMostParts = 16;

// Without what only the build under test can call. Nothing if there is none.
std::optional<Program> without_own_ops(const Program& program, const std::vector<CallValues>& values) {
  std::set<std::string> own;
  for (const Node& node : program.function.body.nodes) {
    if (!custom_operator(node.callee).empty()) own.insert(describe(program, node, values));
  }
  if (own.empty()) return std::nullopt;
  return take_out(program, values, [&](const std::string& statement) { return own.contains(statement); });
}

// One bug needs some call, output or sort of statement that the other does not.
std::vector<Program> parts_of(const Program& program, const std::vector<CallValues>& values,
                              const Verdict& verdict) {
  std::vector<Program> parts;
  const int calls = static_cast<int>(program.calls().size());
  for (int call = 0; calls > 1 && call < calls; ++call) {
    if (call != call_of_step(program, std::max(verdict.step, 0)))
      parts.push_back(with_only_call(program, call));
  }
  const Args& outputs = program.function.body.results;
  for (size_t i = 0; outputs.size() > 1 && i < outputs.size(); ++i) {
    if (verdict.observation != fmt::format("out{}", i)) continue;
    Program& part = parts.emplace_back(program);
    part.function.body.results[i] = outputs[i == 0 ? 1 : 0];
    remove_dead_nodes(part.function, part);
    renumber(part.function, parameters(part.function));
  }
  if (values.empty()) return parts;
  for (const std::string& unwanted : traits_of(program, values).statements)
    parts.push_back(
        take_out(program, values, [&](const std::string& statement) { return statement == unwanted; }));
  return parts;
}

}  // namespace

std::optional<Candidate> unmask(Target& target, const Program& program, const Verdict& verdict) {
  if (verdict.kind == Kind::SchemaViolation || verdict.kind == Kind::Hang) return std::nullopt;
  const auto values = target.inspect(program).value_or(std::vector<CallValues>{});
  const bool is_unknown = verdict.standing == Standing::Unknown;
  const std::optional<Program> plain =
      is_unknown && !values.empty() ? without_own_ops(program, values) : std::nullopt;
  std::vector<Program> parts = plain ? std::vector{*plain} : parts_of(program, values, verdict);
  std::erase_if(parts, [&](const Program& part) { return count_ops(part) == 0 || !target.inspect(part); });
  parts.resize(std::min(parts.size(), kMostParts));

  const std::vector<Run> runs = target.search(parts);
  std::optional<Candidate> old;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Verdict& seen = runs[i].verdict;
    if (seen.standing == Standing::Regression) return Candidate{std::move(parts[i]), seen};
    const bool is_same =
        same_symptom(seen, verdict) && seen.step == verdict.step && seen.observation == verdict.observation;
    if (is_unknown && seen.standing == Standing::Old && is_same) old = {parts[i], seen};
  }
  return old;
}

}  // namespace diverge
