#include "fuzz/triage/generalize.h"

#include "engine/ir/edit.h"
#include "engine/ir/text_format.h"
#include "oracles/likeness.h"
#include "oracles/literal.h"

namespace diverge {
namespace {

constexpr std::string_view kPlainDraw = R"(dvg 2
fn(x) {
  r = torch.rand(4)
  y = mul(x, r)
  return y
}
call {
  x = ones([4])
  requires_grad(x)
  return x
}
backward call=0
)";

std::optional<Verdict> if_it_fails_alike(Target& target, const Program& general, const Verdict& verdict) {
  if (!target.inspect(general)) return std::nullopt;
  Verdict seen = target.search({&general, 1}).front().verdict;
  if (!same_sort(seen, verdict) || seen.aspect != verdict.aspect || seen.standing != verdict.standing)
    return std::nullopt;
  return seen;
}

Program with_product(Program program, Ref operand, int factor) {
  Block& body = program.function.body;
  const std::vector<Ref> results = body.nodes.back().results;
  body.nodes.pop_back();
  const Ref product = append_op(program.function, "mul", {operand, factor}).ref();
  for (const Ref result : results) replace_uses(body, result, product);
  if (results.empty()) body.results.emplace_back(product);
  return program;
}

// The last op may be no more than the first to touch a bad value.
std::optional<Generalization> by_product(Target& target, const Program& program, const Verdict& verdict,
                                         const Blame& blame) {
  constexpr size_t kMostOperands = 2;
  const std::vector<Node>& nodes = program.function.body.nodes;
  // Only an op that changes nothing can be mistaken for its operand.
  const bool is_neutral = verdict.aspect == Aspect::Aliasing && !blame.culprit.empty();
  if (nodes.empty() || (node_name(nodes.back()) == "mul" && (!is_neutral || nodes.size() == 1)))
    return std::nullopt;
  std::vector<Ref> operands;
  for_each_ref(nodes.back().args, [&](const Arg& arg) { operands.push_back(arg.ref()); });
  operands.resize(std::min(operands.size(), kMostOperands));
  for (const Ref operand : operands) {
    Program general = with_product(program, operand, is_neutral ? 1 : 2);
    if (is_neutral) remove_dead_nodes(general.function, general);
    const std::optional<Verdict> seen = if_it_fails_alike(target, general, verdict);
    if (!seen || (is_neutral && target.blame(general, *seen).culprit != blame.culprit)) continue;
    // What comes from another stage is another bug, unless it is the very same error.
    if ((!is_silent(seen->kind) && seen->symptom == verdict.symptom) ||
        target.blame(general, *seen).stage == blame.stage)
      return Generalization{std::move(general), *seen, blame};
  }
  return std::nullopt;
}

// The settings that a wrong gradient needs may spoil that of any random draw. The stage is no evidence here,
// since many an op is a plain draw only once it is decomposed.
std::optional<Generalization> by_draw(Target& target, const Program& program, const Verdict& verdict) {
  // The minimizer leaves this setting only where the failure needs random numbers.
  if (verdict.kind != Kind::WrongGrad || !program.options.settings.contains("inductor.fallback_random"))
    return std::nullopt;
  Program general = parse_program(kPlainDraw);
  general.options = program.options;
  const std::optional<Verdict> seen = if_it_fails_alike(target, general, verdict);
  if (!seen) return std::nullopt;
  Blame blame = target.blame(general, *seen);
  return Generalization{std::move(general), *seen, std::move(blame)};
}

}  // namespace

std::optional<Generalization> generalize(Target& target, const Program& program, const Verdict& verdict,
                                         const Blame& blame) {
  if (std::optional<Generalization> general = by_draw(target, program, verdict)) return general;
  return by_product(target, program, verdict, blame);
}

}  // namespace diverge
