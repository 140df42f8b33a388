// Makes the starter seeds: runs the present ones, those of some corpora and new programs, and prints the
// fewest and shortest that run through the same lines of the compiler as all of them. scripts/distill-seeds
// runs this.
#include <algorithm>
#include <queue>
#include <set>

#include "corpus/corpus.h"
#include "engine/core/rng.h"
#include "engine/ir/text_format.h"
#include "fuzz/campaign/starter_seeds.h"
#include "fuzz/stop.h"
#include "fuzz/targets.h"

namespace diverge {
namespace {

constexpr size_t kMostProgramBytes = 1'400'000;
constexpr size_t kLongestProgram = 5'000;
constexpr size_t kMostPerFunction = 12;
constexpr int kMostPerCorpus = 5'000;

using Line = std::pair<int, int>;  // a hunk, and a number

struct Specimen {
  std::string text;
  std::vector<Line> lines;
};

std::vector<Specimen> collect(Target& target, std::vector<std::string> proven, double seconds) {
  GrammarOptions grammar{.for_torch = true};
  add_foreign_calls(grammar, target);
  const Generator generator(grammar);
  grammar.focus = focus_names();
  const Generator focused(grammar);
  std::vector<std::string> ops = generator.callable();
  Rng rng(1);
  rng.shuffle(ops);

  std::vector<Specimen> specimens;
  std::set<Line> seen;
  std::vector<Program> novel;
  size_t turn = 0;
  const auto next = [&]() -> std::optional<Program> {
    if (!proven.empty()) {
      const std::string text = std::move(proven.back());
      proven.pop_back();
      return parse_program(text);
    }
    switch (rng.weighted({4, 2, 2, novel.empty() ? 0.0 : 1.0})) {
      case 0: return generator.generate_around({ops[turn++ % ops.size()], rng.pick(ops)}, rng.next());
      case 1: return generator.generate(rng.next());
      case 2: return focused.generate(rng.next());
      default: return generator.vary(rng.pick(novel), {}, rng.next());
    }
  };
  for (double deadline = 0; (!proven.empty() || clock_seconds() < deadline) && stop_signal() == 0;) {
    const bool is_proven = !proven.empty();
    std::vector<Program> batch;
    while (batch.size() < target.batch_size()) {
      if (auto program = next(); program && to_text(*program).size() <= kLongestProgram)
        batch.push_back(*program);
    }
    const std::vector<Run> runs = target.search(batch);
    for (size_t i = 0; i < batch.size(); ++i) {
      if (runs[i].verdict.outcome != Outcome::Agree) continue;
      Specimen& specimen = specimens.emplace_back(Specimen{to_text(batch[i])});
      const size_t before = seen.size();
      for (const HunkMark& mark : runs[i].marks) {
        if (!target.change()[mark.hunk].function.empty()) specimen.lines.emplace_back(mark.hunk, mark.what);
      }
      seen.insert(specimen.lines.begin(), specimen.lines.end());
      if (seen.size() > before) novel.push_back(batch[i]);
    }
    if (is_proven) deadline = clock_seconds() + seconds;
    fmt::print(stderr, "{} programs agree, and run {} lines\n", specimens.size(), seen.size());
  }
  if (!proven.empty()) throw BadInput("stopped before the present seeds had all been run");
  return specimens;
}

// Greedily, by new lines for each byte. A seed is filed under each function in which it brings some.
StarterSeeds distill(const std::vector<Specimen>& specimens, std::span<const Hunk> hunks) {
  std::set<Line> covered;
  const auto worth = [&](const Specimen& specimen) {
    const auto news =
        std::ranges::count_if(specimen.lines, [&](const Line& line) { return !covered.contains(line); });
    return static_cast<double>(news) / static_cast<double>(specimen.text.size());
  };
  std::priority_queue<std::pair<double, size_t>> queue;
  for (size_t i = 0; i < specimens.size(); ++i) queue.emplace(worth(specimens[i]), i);
  StarterSeeds seeds;
  for (size_t bytes = 0; !queue.empty() && queue.top().first > 0 && bytes < kMostProgramBytes;) {
    const auto [claimed, index] = queue.top();
    queue.pop();
    const Specimen& specimen = specimens[index];
    if (const double now = worth(specimen); now < claimed) {
      queue.emplace(now, index);
      continue;
    }
    const int number = static_cast<int>(seeds.programs.size());
    for (const Line& line : specimen.lines) {
      if (!covered.insert(line).second) continue;
      std::vector<int>& own = seeds.by_function[hunks[line.first].function_id()];
      if (own.empty() || own.back() != number) own.push_back(number);
    }
    seeds.programs.push_back(specimen.text);
    bytes += specimen.text.size();
  }
  // The last ones run the rarest lines.
  for (auto& [function, own] : seeds.by_function) {
    if (own.size() > kMostPerFunction) own.erase(own.begin() + 1, own.end() - (kMostPerFunction - 1));
  }
  fmt::print(stderr, "{} seeds run {} lines in {} functions\n", seeds.programs.size(), covered.size(),
             seeds.by_function.size());
  return seeds;
}

}  // namespace
}  // namespace diverge

int main(int count, char** words) try {
  using namespace diverge;
  if (count < 3) throw BadInput("usage: distill PYTHON SECONDS [CORPUS..]");
  catch_stop_signals();
  const std::unique_ptr<Target> target = make_target({.python = words[1]});
  // Against nothing, every line is a changed one.
  target->set_baseline({});
  const std::span<const Hunk> hunks = target->change();
  std::vector<std::string> proven = shipped_seeds().programs;
  for (int i = 3; i < count; ++i) {
    const Corpus corpus(words[i], Access::Read);
    std::ranges::copy(corpus.seeds(target->build().target, kMostPerCorpus, 0), std::back_inserter(proven));
  }
  fmt::print("{}", to_text(distill(collect(*target, std::move(proven), std::stod(words[2])), hunks)));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
