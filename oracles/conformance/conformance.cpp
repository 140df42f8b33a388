#include "oracles/conformance/conformance.h"

#include <algorithm>
#include <set>

#include "engine/core/text.h"
#include "oracles/judge/judge.h"
#include "oracles/native/reference.h"

namespace diverge::conformance {
namespace {

// The judge speaks of an eager and a compiled side.
std::string title_of(const Verdict& verdict) {
  constexpr std::pair<std::string_view, std::string_view> kWording[] = {
      {"compiled returns where eager raises", "only the engine raises"},
      {"where eager gives", "where the engine gives"},
      {"only when run eagerly", "only on the engine"},
      {"only when compiled", "only on PyTorch"},
      {"the eager side", "the engine"},
      {"the compiled side", "PyTorch"}};
  std::string title = verdict.title;
  for (const auto& [theirs, ours] : kWording) {
    if (const size_t at = title.find(theirs); at != std::string::npos) title.replace(at, theirs.size(), ours);
  }
  return verdict.kind == Kind::CompileError ? "only PyTorch raises " + title : title;
}

// An error is known by its message, and a silent difference by the ops that are left after shrinking.
std::string signature(const Program& program, const Verdict& verdict) {
  std::set<std::string> ops;
  if (is_silent(verdict.kind))
    for_each_node(program.function.body, [&](const Node& node) { ops.insert(node_name(node)); });
  return fmt::format("{} {} {}", name(verdict.kind), verdict.symptom, join({ops.begin(), ops.end()}));
}

}  // namespace

Verdict compare(const Program& program, Target& engine, Target& torch) {
  const Trace ours = engine.run_eagerly(program);
  const Trace theirs = torch.run_eagerly(program);
  native::EngineReference reference(program);
  return judge(ours, theirs, reference);
}

Predicate same_difference(Target& engine, Target& torch, const Verdict& verdict) {
  const bool engine_raises = verdict.kind == Kind::MissingError;
  Target& accepting = engine_raises ? torch : engine;
  const auto holds = [&engine, &torch, verdict](std::span<const Program> candidates) {
    std::vector<bool> results;
    for (const Program& candidate : candidates) {
      const Verdict found = compare(candidate, engine, torch);
      results.push_back(found.diverges() && is_silent(found.kind) == is_silent(verdict.kind) &&
                        found.symptom == verdict.symptom);
    }
    return results;
  };
  return {.inspect = [&accepting](const Program& candidate) { return accepting.inspect(candidate); },
          .holds = holds};
}

int Tally::total() const {
  int count = conforming + rejected + differing;
  for (const auto& [reason, programs] : inconclusive) count += programs;
  return count;
}

void Survey::add(const Program& program, const std::string& origin) {
  Verdict verdict = compare(program, engine_, torch_);
  switch (verdict.outcome) {
    case Outcome::Agree: ++counts_.conforming; break;
    case Outcome::Invalid: ++counts_.rejected; break;
    case Outcome::Inconclusive: ++counts_.inconclusive[normalize_message(verdict.reason)]; break;
    case Outcome::Diverge:
      ++counts_.differing;
      add_gap(program, std::move(verdict), origin);
      break;
  }
}

void Survey::add_gap(Program program, Verdict verdict, const std::string& origin) {
  if (minimizes_ && !gaps_.contains(signature(program, verdict))) {
    program = minimize(std::move(program), same_difference(engine_, torch_, verdict));
    if (Verdict smaller = compare(program, engine_, torch_); smaller.diverges()) verdict = std::move(smaller);
  }
  Gap& gap = gaps_[signature(program, verdict)];
  if (gap.hits == 0 || count_ops(program) < count_ops(gap.example)) {
    gap = {title_of(verdict), origin, std::move(program), gap.hits};
  }
  ++gap.hits;
}

Tally Survey::tally() const {
  Tally result = counts_;
  for (const auto& [key, gap] : gaps_) result.gaps.push_back(gap);
  std::stable_sort(result.gaps.begin(), result.gaps.end(),
                   [](const Gap& a, const Gap& b) { return a.hits > b.hits; });
  return result;
}

}  // namespace diverge::conformance
