#include "fuzz/triage/generalize.h"

#include "engine/ir/edit.h"
#include "oracles/likeness.h"
#include "oracles/literal.h"

namespace diverge {
namespace {

enum class Factor : uint8_t { One, Two, Random };

Program with_product(Program program, Ref operand, Factor factor) {
  Function& function = program.function;
  Block& body = function.body;
  const std::vector<Ref> results = body.nodes.back().results;
  body.nodes.pop_back();
  Arg other = factor == Factor::One ? 1 : 2;
  if (factor == Factor::Random) other = append_op(function, "rand_like", {operand});
  const Ref product = append_op(function, "mul", {operand, other}).ref();
  for (const Ref result : results) replace_uses(body, result, product);
  if (results.empty()) body.results.emplace_back(product);
  if (factor == Factor::One) remove_dead_nodes(function, program);
  return program;
}

std::optional<Generalization> if_alike(Target& target, Program general, Factor factor, const Verdict& verdict,
                                       const Blame& blame) {
  if (!target.inspect(general)) return std::nullopt;
  const Verdict seen = target.search({&general, 1}).front().verdict;
  if (!same_sort(seen, verdict) || seen.aspect != verdict.aspect || seen.standing != verdict.standing)
    return std::nullopt;
  const bool is_same_error = !is_silent(seen.kind) && seen.symptom == verdict.symptom;
  if (is_same_error && factor != Factor::One) return Generalization{std::move(general), seen, blame};
  const Blame its = target.blame(general, seen);
  // An op may be no more than a random draw only once it is decomposed, which makes its stage a later one.
  if (factor == Factor::Random && is_silent(seen.kind)) return Generalization{std::move(general), seen, its};
  // Otherwise, what comes from another stage is another bug.
  if (its.stage != blame.stage || (factor == Factor::One && its.culprit != blame.culprit))
    return std::nullopt;
  return Generalization{std::move(general), seen, blame};
}

}  // namespace

std::optional<Generalization> generalize(Target& target, const Program& program, const Verdict& verdict,
                                         const Blame& blame) {
  constexpr size_t kMostOperands = 2;
  const std::vector<Node>& nodes = program.function.body.nodes;
  // Only an op that changes nothing can be mistaken for its operand.
  const bool is_neutral = verdict.aspect == Aspect::Aliasing && !blame.culprit.empty();
  if (nodes.empty() || (node_name(nodes.back()) == "mul" && (!is_neutral || nodes.size() == 1)))
    return std::nullopt;
  std::vector<Factor> factors = {is_neutral ? Factor::One : Factor::Two};
  // The minimizer leaves this setting only where the failure needs random numbers.
  if (program.options.settings.contains("inductor.fallback_random")) factors.push_back(Factor::Random);
  std::vector<Ref> operands;
  for_each_ref(nodes.back().args, [&](const Arg& arg) { operands.push_back(arg.ref()); });
  operands.resize(std::min(operands.size(), kMostOperands));
  for (const Factor factor : factors) {
    for (const Ref operand : operands) {
      if (auto general = if_alike(target, with_product(program, operand, factor), factor, verdict, blame))
        return general;
    }
  }
  return std::nullopt;
}

}  // namespace diverge
