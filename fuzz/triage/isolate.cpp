#include "fuzz/triage/isolate.h"

#include <algorithm>

#include "engine/ir/edit.h"
#include "oracles/literal.h"
#include "oracles/minimize/minimize.h"

namespace diverge {

Program take_out(const Program& program, const std::vector<CallValues>& values,
                 const std::function<bool(const std::string&)>& unwanted) {
  Program rest = program;
  Block& body = rest.function.body;
  body.nodes.clear();
  std::vector<Ref> undefined;
  for (const Node& node : program.function.body.nodes) {
    if (!unwanted(describe(program, node, values))) {
      body.nodes.push_back(node);
      continue;
    }
    undefined.insert(undefined.end(), node.results.begin(), node.results.end());
    for_each_ref(node.args, [&](const Arg& operand) {
      const bool returned =
          std::find(body.results.begin(), body.results.end(), operand) != body.results.end();
      if (!returned && operand.ref().id >= program.function.arity) body.results.push_back(operand);
    });
  }
  std::vector<Ref> params = parameters(program.function);
  for (Ref result : undefined) {
    params.push_back(result);
    for (int call = 0; call < values.size(); ++call) append_argument(rest, call, values[call].at(result.id));
  }
  renumber(rest.function, params);
  return rest;
}

std::optional<Program> strip_to(const Traits& wanted, Target& target, const Program& program,
                                const std::vector<CallValues>& values, const Verdict& verdict) {
  const auto traits_in = [&](const Program& some) {
    const auto seen = target.inspect(some);
    return seen ? traits_of(some, *seen) : Traits{};
  };
  Program part = take_out(program, values, [&](const std::string& statement) {
    return !statement.empty() && !wanted.statements.contains(statement);
  });
  // Several things make a program dynamic, so no one edit below would.
  if (!wanted.conditions.contains("dynamic")) {
    part = with_only_call(part, call_of_step(part, std::max(verdict.step, 0)));
    part.options.dynamic = Dynamic::Automatic;
  }
  Traits traits = traits_in(part);
  if (traits == wanted) return part;

  // The minimizer's edits, of which only those are kept that take a surplus trait away.
  const auto surplus = [&](const Traits& some) {
    const auto differences = [](const std::set<std::string>& a, const std::set<std::string>& b) {
      return std::ranges::count_if(a, [&](const std::string& trait) { return !b.contains(trait); });
    };
    // One that is lost counts for more than any that are too many.
    return differences(some.conditions, wanted.conditions) + differences(some.statements, wanted.statements) +
           100 * (differences(wanted.conditions, some.conditions) +
                  differences(wanted.statements, some.statements));
  };
  Predicate closer = same_bug(target, verdict);
  closer.batch_size = 1;
  closer.needs_valid = true;
  closer.holds = [&](std::span<const Program> candidates) {
    const Traits theirs = traits_in(candidates.front());
    const bool is_closer = surplus(theirs) < surplus(traits);
    if (is_closer) traits = theirs;
    return std::vector{is_closer};
  };
  constexpr int kBudget = 80;
  part = minimize(part, closer, {kBudget, [&](const Program&) { return traits != wanted; }});
  return traits == wanted ? std::optional(std::move(part)) : std::nullopt;
}

}  // namespace diverge
