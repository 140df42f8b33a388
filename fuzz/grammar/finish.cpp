// The end of generation: what the function returns, and what happens after each call.
#include <algorithm>

#include "fuzz/grammar/productions.h"
#include "oracles/native/hazards.h"

namespace diverge::grammar {
namespace {

constexpr size_t kMostOutputs = 10;
constexpr size_t kMostOutputsOfCorners = 40;

// Everything that nothing has read, so that no statement goes unobserved, and a few values besides.
Args choose_outputs(Builder& g) {
  Args outputs;
  const auto add = [&](Ref value) {
    if (g.info(value).exists && std::find(outputs.begin(), outputs.end(), Arg(value)) == outputs.end())
      outputs.emplace_back(value);
  };
  for (const Arg& wanted : g.outputs) add(wanted.ref());
  std::vector<bool> is_size(g.draft.value_count());
  for (const Node& node : g.draft.program().function.body.nodes) {
    if (node.op != nullptr && node.op->name == "size") is_size[node.results[0].id] = true;
  }
  const size_t most = g.style.has(Theme::Corners) ? kMostOutputsOfCorners : kMostOutputs;
  for (int id = g.draft.value_count() - 1; id >= 0 && outputs.size() < most; --id) {
    const ValueInfo& info = g.info({id});
    // Returning an intermediate forces it into memory, which changes what can be fused.
    const bool unread = info.uses == 0 && !info.is_parameter && !is_size[id];
    if (unread || (info.is_tensor && g.rng.chance(0.04))) add({id});
  }
  std::reverse(outputs.begin(), outputs.end());
  if (outputs.empty()) add(g.tensor());
  return outputs;
}

bool backward_runs(Call& call, const Args& outputs) {
  Call::Machines& machines = *call.machines;
  machines.guard.strict = false;
  std::vector<Ref> leaves;
  for (const Node& node : call.setup.body.nodes) {
    if (node_name(node) == "requires_grad") leaves.push_back(resolve(node.args, call.setup_values)[0].ref());
  }
  std::vector<Ref> roots;
  Args cotangents;
  try {
    for (const Arg& output : resolve(outputs, call.values)) {
      if (!output.is<Ref>() || !machines.recorder.requires_grad(output.ref())) continue;
      roots.push_back(output.ref());
      cotangents.push_back(emit(machines.evaluator, "ones_like", {output}));
    }
    if (roots.empty()) return false;
    machines.recorder.gradients(roots, cotangents, leaves);
    return true;
  } catch (const InvalidProgram&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  }
}

// Chooses a write step that is well defined, and marks its target as written.
std::optional<WriteStep> draw_write(Builder& g, int index, const Args& outputs) {
  Call& call = g.draft.call(index);
  const Side side = g.rng.chance(0.5) ? Side::Input : Side::Output;
  const Args candidates = side == Side::Input ? resolve(call.setup.body.results, call.setup_values)
                                              : resolve(outputs, call.values);
  if (candidates.empty()) return std::nullopt;
  const int slot = static_cast<int>(g.rng.below(static_cast<int64_t>(candidates.size())));
  if (!candidates[slot].is<Ref>()) return std::nullopt;
  const Tensor& target = call.machines->evaluator.tensor(candidates[slot].ref());
  if (target.is_zero() || native::overlaps_itself(target)) return std::nullopt;
  apply_node(g.draft.program(), {.op = &op_named("zero"), .form = Form::InPlace, .mode = no_grad_mode()},
             {candidates[slot]}, call.machines->recorder);
  return WriteStep{index, side, slot};
}

std::vector<std::vector<Step>> draw_steps(Builder& g, const Args& outputs) {
  const int calls = g.draft.call_count();
  std::vector<std::vector<Step>> steps(calls);
  for (int index = 0; index < calls; ++index) {
    const bool differentiates = g.rng.chance(0.85) && backward_runs(g.draft.call(index), outputs);
    const std::optional<WriteStep> write = g.rng.chance(g.style.has(Theme::Mutation) ? 0.15 : 0.03)
                                               ? draw_write(g, index, outputs)
                                               : std::nullopt;
    const bool write_first =
        write && differentiates && g.rng.chance(0.3) && backward_runs(g.draft.call(index), outputs);
    // A backward that waits for the next call tests that each call keeps what it saved.
    const int when = index + 1 < calls && !write && g.rng.chance(0.15) ? index + 1 : index;
    if (write_first) steps[index].emplace_back(*write);
    if (differentiates)
      steps[when].emplace_back(
          BackwardStep{index, static_cast<Cotangent>(g.rng.weighted({2, 6, 1, 1})), g.data_seed()});
    if (write && !write_first) steps[index].emplace_back(*write);
    if (when == index && index + 1 < calls && g.rng.chance(g.style.has(Theme::Guards) ? 0.12 : 0.02))
      steps[index].emplace_back(RestartStep{});
  }
  return steps;
}

}  // namespace

Program finish(Builder& g) {
  Args outputs = g.style.rejected ? call_rejected(g) : Args{};
  const bool valid = outputs.empty();
  if (valid) outputs = choose_outputs(g);
  g.draft.program().options = draw_options(g.options, g.style, g.draft, g.draft.program(), g.rng);
  const std::vector<std::vector<Step>> steps =
      valid ? draw_steps(g, outputs) : std::vector<std::vector<Step>>(g.draft.call_count());
  return std::move(g.draft).finish(outputs, steps);
}

}  // namespace diverge::grammar
