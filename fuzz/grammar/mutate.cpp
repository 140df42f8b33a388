#include "fuzz/grammar/mutate.h"

#include <algorithm>

#include "fuzz/grammar/productions.h"
#include "fuzz/grammar/rebuild.h"

namespace diverge::grammar {
namespace {

// Mutants are mutated in turn, so without a limit they would keep growing.
constexpr int64_t kLargestMutatedInputs = 2'000;  // elements, in one call

// Takes a run of the donor's statements, and feeds it with tensors that are here.
void splice(Builder& g, const Program& donor) {
  const std::vector<Node>& nodes = donor.function.body.nodes;
  if (nodes.empty()) return;
  Replayer replayer(g, donor.function);
  const size_t first = g.rng.below(static_cast<int64_t>(nodes.size()));
  for (size_t i = first; i < std::min(nodes.size(), first + 5); ++i) {
    if (nodes[i].kind != NodeKind::Op || needs_its_context(nodes[i])) continue;
    Ref previous = kNothing;
    for_each_ref(nodes[i].args, [&](const Arg& arg) {
      if (replayer.renamed(arg.ref()) == kNothing)
        replayer.rename(arg.ref(), previous == kNothing ? g.tensor({.min_rank = 1}) : g.like(previous));
      previous = replayer.renamed(arg.ref());
    });
    replayer.add(nodes[i], replayer.translate(nodes[i]));
  }
}

}  // namespace

std::optional<Program> mutate(const GrammarOptions& options, const Program& program, const Program& donor,
                              Rng& rng) {
  const std::vector<Node>& nodes = program.function.body.nodes;
  std::vector<Function> setups = setups_of(program);
  if (setups.empty()) return std::nullopt;
  if (rng.chance(0.35)) mutate_inputs(setups, rng);

  Builder g = builder_for(options, program, setups.size(), rng);
  Replayer replayer(g, program.function);
  if (!load_inputs(g, replayer, std::move(setups), program.function, kLargestMutatedInputs))
    return std::nullopt;

  const double rate = 1.2 / static_cast<double>(nodes.size());
  for (const Node& node : nodes) {
    if (rng.chance(rate / 2)) grow(g, 1);
    if (rng.chance(rate / 3) && options.ops.empty()) splice(g, donor);
    if (rng.chance(rate / 2)) continue;
    if (!rng.chance(rate) || !options.ops.empty() || !add_changed(g, replayer, node))
      replayer.add(node, replayer.translate(node));
  }
  if (g.draft.node_count() == 0) return std::nullopt;
  if (rng.chance(0.6)) grow(g, 2);
  for_each_ref(program.function.body.results,
               [&](const Arg& result) { g.outputs.emplace_back(replayer.renamed(result.ref())); });
  return finish(g);
}

}  // namespace diverge::grammar
