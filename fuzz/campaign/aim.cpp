#include "fuzz/campaign/aim.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <utility>

#include "engine/core/text.h"
#include "engine/ir/text_format.h"

namespace diverge {
namespace {

constexpr size_t kMostNamedOps = 12;
constexpr size_t kMostExamples = 400;  // for each hunk
// Of a hunk's programs. Dynamo is about Python, and elsewhere a shared word is mostly chance.
constexpr double kCuedShareInDynamo = 0.65;
constexpr double kCuedShare = 0.05;
constexpr double kCuedShareUntilReached = 0.25;
// Most of those stop after Dynamo, so that several cost as much as one of any other.
constexpr double kProgramsForDynamo = 2.5;
// About what the cheapest programs cost.
constexpr double kLeastSeconds = 0.2;
// The files of shape functions and decompositions, whose faults the sieve can see.
constexpr std::array kSiftedFiles = {"_decomp/",
                                     "_refs/",
                                     "_prims",
                                     "_meta_registrations",
                                     "_subclasses/fake_impls",
                                     "_inductor/decomposition"};
constexpr int kVariantsToSift = 30;

// "_max_pool2d_with_indices" is "_max_pool_with_indices_": whole words, whatever the rank.
std::string as_words(std::string_view name) {
  std::string text = "_";
  for (std::string word : split(name.substr(name.find_last_of('.') + 1), '_')) {
    if (word.size() > 2 && word.back() == 'd' && std::isdigit(word[word.size() - 2]) != 0)
      word.resize(word.size() - 2);
    if (!word.empty()) text += word + '_';
  }
  return text;
}

// For each word, the ops with the longest name that is a part of it: nll_loss for "_nll_loss_forward".
std::vector<std::string> ops_named_by(const std::vector<std::string>& words,
                                      const std::multimap<std::string, std::string>& ops) {
  std::vector<std::string> found;
  for (const std::string& word : words) {
    const std::string whole = as_words(word);
    std::string longest;
    for (size_t from = 0; from < whole.size(); from = whole.find('_', from + 1)) {
      for (size_t to = whole.find('_', from + 1); to < whole.size(); to = whole.find('_', to + 1)) {
        const std::string part = whole.substr(from, to + 1 - from);
        if (part.size() > longest.size() && ops.contains(part)) longest = part;
      }
    }
    for (auto [op, end] = ops.equal_range(longest); op != end && found.size() < kMostNamedOps; ++op) {
      if (std::ranges::count(found, op->second) == 0) found.push_back(op->second);
    }
  }
  return found;
}

std::set<std::string> ops_of(const Program& program) {
  std::set<std::string> ops;
  for_each_node(program.function.body, [&](const Node& node) {
    if (node.op != nullptr || node.kind == NodeKind::Foreign)
      ops.emplace(node.op != nullptr ? node.op->name : node.callee);
  });
  return ops;
}

bool is_in_dynamo(const Hunk& hunk) { return hunk.file.starts_with("_dynamo/"); }

bool is_reached_whole(const Hunk& hunk) { return std::ranges::all_of(hunk.lines, &ChangedLine::reached); }

}  // namespace

Aim::Aim(std::span<const Hunk> hunks, const Generator& generator, StarterSeeds seeds,
         std::string early_backend, Sieve* sieve)
    : hunks_(hunks),
      generator_(generator),
      early_backend_(std::move(early_backend)),
      sieve_(sieve),
      seeds_(std::move(seeds.programs)) {
  std::multimap<std::string, std::string> ops;
  for (const std::string& op : generator.callable())
    ops.emplace(as_words(op.starts_with("sym_") ? op.substr(4) : op), op);
  for (const Hunk& hunk : hunks) {
    // A new function is called from somewhere, which is a hunk too.
    const std::vector<int>& own = seeds.by_function[hunk.function_id()];
    std::string text = hunk.function;
    for (const ChangedLine& line : hunk.lines) text += ' ' + line.text;
    // The last part of a function's name says most.
    std::vector<std::string> cues = generator.cues_in(text);
    for (int i = 0; i < 2; ++i)
      std::ranges::copy(generator.cues_in(hunk.function.substr(hunk.function.rfind('.') + 1)),
                        std::back_inserter(cues));
    sites_.push_back({{own.rbegin(), own.rend()}, ops_named_by(hunk.words, ops), cues});
  }
}

double Aim::usual_share(int index) const {
  const int aimed = sites_[index].aimed;
  return std::max(0.0, static_cast<double>(hunks_[index].programs - aimed)) /
         (std::max(0, programs_ - aimed) + 10);
}

double Aim::weight(int index) const {
  const Site& site = sites_[index];
  const Hunk& hunk = hunks_[index];
  if (site.seeds.empty() && site.named_ops.empty() && site.cues.empty() && site.examples.empty() &&
      hunk.settings.empty())
    return 0;
  if (site.is_settled) return 0.01;
  // Handles that have not worked by now will not.
  const double to_reach =
      is_reached_whole(hunk) && hunk.programs > 0 ? 0 : 1.5 / std::pow(1 + site.stale / 25.0, 2);
  if (hunk.programs == 0) return site.seeds.empty() ? to_reach : 3 * to_reach;
  const double share = usual_share(index);
  // What most programs run through gets variety for nothing.
  return (to_reach + 1 / (1 + (site.aimed + site.stale) / 100.0)) / (1 + 10 * std::max(0.0, share - 0.2));
}

std::optional<Program> Aim::next_seed(Site& site) {
  for (; !site.seeds.empty(); site.seeds.pop_back()) {
    if (const std::string text = std::exchange(seeds_.at(site.seeds.back()), ""); !text.empty())
      return parse_program(text);
  }
  return std::nullopt;
}

std::vector<std::string> Aim::likely_ops(int index, Rng& rng) const {
  const Site& site = sites_[index];
  const double usual = usual_share(index);
  std::map<std::string, double> hopes;
  for (const auto& [op, count] : site.programs_with) hopes[op] = count;
  for (const std::string& op : site.named_ops) hopes[op] += 2;
  std::vector<std::string> names;
  std::vector<double> weights;
  for (const auto& [op, hope] : hopes) {
    const auto seen = programs_with_.find(op);
    const double tries = seen == programs_with_.end() ? 0 : seen->second;
    const double lift = hope / (tries + 3) - usual;
    // A hunk that every program reaches may still act on the ops that it names.
    const double weight = (lift > 0.15 ? lift * lift * lift : 0) +
                          static_cast<double>(std::ranges::count(site.named_ops, op)) / (50 + 5 * tries);
    if (weight == 0) continue;
    names.push_back(op);
    weights.push_back(weight);
  }
  std::vector<std::string> chosen;
  for (int count = rng.pick({1, 2}); count > 0 && !names.empty(); --count)
    chosen.push_back(names[rng.weighted(weights)]);
  return chosen;
}

const std::string* Aim::pick_example(const Site& site, Rng& rng) const {
  std::vector<const std::string*> programs;
  std::vector<double> weights;
  for (const auto& [mark, example] : site.examples) {
    programs.push_back(example.program.get());
    weights.push_back((example.reaches ? 1 : 0.05) / example.hits /
                      std::pow(kLeastSeconds + example.seconds, 2));
  }
  return programs.empty() ? nullptr : programs[rng.weighted(weights)];
}

std::optional<Program> Aim::draw(int index, Rng& rng) const {
  constexpr int kAttempts = 6;
  const Site& site = sites_[index];
  const Hunk& hunk = hunks_[index];
  std::optional<Program> program;
  for (int attempt = 0; !program && attempt < kAttempts; ++attempt) {
    const std::vector<std::string> ops = likely_ops(index, rng);
    const std::string* example = pick_example(site, rng);
    const double cued_share = is_in_dynamo(hunk)       ? kCuedShareInDynamo
                              : is_reached_whole(hunk) ? kCuedShare
                                                       : kCuedShareUntilReached;
    if (!site.cues.empty() && rng.chance(cued_share)) {
      program = generator_.generate_with(rng.pick(site.cues), rng.next());
    } else if (example != nullptr && (ops.empty() || rng.chance(0.55))) {
      program = generator_.vary(parse_program(*example), ops, rng.next());
    } else {
      program = ops.empty() ? generator_.generate(rng.next()) : generator_.generate_around(ops, rng.next());
    }
  }
  return program;
}

std::optional<Program> Aim::next(uint64_t seed) {
  Rng rng(seed);
  std::vector<double> weights;
  for (int index = 0; index < sites_.size(); ++index)
    weights.push_back(weight(index) * (is_in_dynamo(hunks_[index]) ? kProgramsForDynamo : 1));
  // As the hunks' claims fade, the whole grammar gets their time.
  weights.push_back(0.1);
  const int index = static_cast<int>(rng.weighted(weights));
  if (index == sites_.size()) return std::nullopt;
  Site& site = sites_[index];
  const Hunk& hunk = hunks_[index];
  latest_ = index;
  ++site.aimed;
  ++site.stale;
  if (auto starter = !is_reached_whole(hunk) || rng.chance(0.3) ? next_seed(site) : std::nullopt)
    return starter;

  const bool sifts = sieve_ != nullptr && std::ranges::any_of(kSiftedFiles, [&](const char* part) {
                       return hunk.file.starts_with(part);
                     });
  std::optional<Program> program =
      sifts ? sieve_->pick(kVariantsToSift, [&] { return draw(index, rng); }) : std::nullopt;
  if (!program) program = draw(index, rng);
  if (!program) return program;
  // Not always, since a fault in one stage may show only in the next.
  if (program->options.backend == early_backend_) program->options.backend.clear();
  if (program->options.backend.empty() && hunk.programs > 0 &&
      (site.is_early ? rng.chance(0.6) : site.early_tries++ < 2))
    program->options.backend = early_backend_;
  for (const auto& [setting, value] : hunk.settings) {
    if (rng.chance(is_reached_whole(hunk) && hunk.programs > 0 ? 0.1 : 0.4))
      program->options.settings[setting] = value;
  }
  return program;
}

void Aim::learn(const Program& program, const Run& run) {
  const std::set<std::string> ops = ops_of(program);
  ++programs_;
  for (const std::string& op : ops) ++programs_with_[op];
  for (int index : run.hunks) {
    sites_[index].is_early |= program.options.backend == early_backend_;
    // No op in particular leads to a hunk that most programs reach.
    if (usual_share(index) > 0.5) continue;
    for (const std::string& op : ops) ++sites_[index].programs_with[op];
  }
  // Variations of a program that fails would find the same bug.
  if (run.verdict.outcome != Outcome::Agree) return;
  const auto text = std::make_shared<const std::string>(to_text(program));
  for (const HunkMark& mark : run.marks) {
    Site& site = sites_[mark.hunk];
    if (hunks_[mark.hunk].function.empty()) continue;
    if (site.examples.size() == kMostExamples && !site.examples.contains(mark.what)) continue;
    Example& example = site.examples[mark.what];
    if (example.hits++ == 0) site.stale = 0;
    const bool reaches = std::ranges::binary_search(run.hunks, mark.hunk);
    // The far quicker one, or else the smaller, but now and then a newer, so that variations build on one
    // another.
    const bool is_better = !example.program ||
                           (run.seconds <= 2 * example.seconds &&
                            (text->size() < example.program->size() || example.hits % 8 == 0)) ||
                           2 * run.seconds < example.seconds;
    if (reaches > example.reaches || (reaches == example.reaches && is_better))
      example = {example.hits, reaches, text, run.seconds};
  }
}

void Aim::settle(const std::string& key) {
  for (size_t index = 0; index < sites_.size(); ++index) sites_[index].is_settled |= hunks_[index].key == key;
}

}  // namespace diverge
