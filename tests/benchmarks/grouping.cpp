// Both errors of grouping. grouping.py runs this, and describes the method.
#include <filesystem>
#include <map>

#include "engine/ir/text_format.h"
#include "fuzz/targets.h"
#include "fuzz/triage/admit.h"

namespace diverge {
namespace {

namespace fs = std::filesystem;

// The trials minimize the same programs over and over, so each program is run once.
class Remembering final : public Target {
 public:
  explicit Remembering(std::unique_ptr<Target> real) : real_(std::move(real)) {}

  Build build() override { return real_->build(); }
  const Profile& profile() const override { return real_->profile(); }
  std::vector<std::string> backends() override { return real_->backends(); }
  int batch_size() const override { return real_->batch_size(); }
  Trace run_eagerly(const Program& program) override { return real_->run_eagerly(program); }
  bool symptom_identifies(const Verdict& verdict) const override {
    return real_->symptom_identifies(verdict);
  }
  std::string explain(const Program& program, const std::string& directory) override {
    return real_->explain(program, directory);
  }

  std::vector<Run> search(std::span<const Program> programs) override {
    std::vector<Program> unseen(programs.begin(), programs.end());
    std::erase_if(unseen, [&](const Program& program) { return runs_.contains(to_text(program)); });
    const std::vector<Run> fresh = unseen.empty() ? std::vector<Run>() : real_->search(unseen);
    for (size_t i = 0; i < unseen.size(); ++i) runs_[to_text(unseen[i])] = {fresh[i].verdict};
    std::vector<Run> runs;
    for (const Program& program : programs) runs.push_back(runs_.at(to_text(program)));
    return runs;
  }
  Verdict confirm(const Program& program) override {
    return once(verdicts_, program, [&] { return real_->confirm(program); });
  }
  std::optional<std::vector<CallValues>> inspect(const Program& program) override {
    return once(values_, program, [&] { return real_->inspect(program); });
  }
  Blame blame(const Program& program, const Verdict& verdict) override {
    return once(blames_, program, [&] { return real_->blame(program, verdict); });
  }

 private:
  template <class Result, class Compute>
  static Result once(std::map<std::string, Result>& results, const Program& program, Compute compute) {
    const std::string text = to_text(program);
    return results.contains(text) ? results.at(text) : results[text] = compute();
  }

  std::unique_ptr<Target> real_;
  std::map<std::string, Run> runs_;
  std::map<std::string, Verdict> verdicts_;
  std::map<std::string, std::optional<std::vector<CallValues>>> values_;
  std::map<std::string, Blame> blames_;
};

// The ID of the file's finding. Empty if it gives none.
std::string submit(Corpus& corpus, Target& target, const fs::path& file) {
  try {
    Program program = read_program(file);
    Verdict verdict = target.confirm(program);
    if (!verdict.diverges()) return "";
    return admit(corpus, target, {{std::move(program), std::move(verdict)}}, "grouping", "").front();
  } catch (const BadInput&) {
    return "";
  }
}

Corpus all_known_but(const Corpus& whole, const std::string& left_out, const fs::path& folder) {
  fs::remove_all(folder);
  Corpus rest(folder, Access::Create);
  const std::string run = rest.begin_run(whole.runs().front()).id;
  for (const Finding& finding : whole.findings()) {
    if (finding.id == left_out) continue;
    for (const Occurrence& occurrence : whole.occurrences(finding.id))
      rest.add_occurrence(run, finding.aliases.front().signature, occurrence);
    for (const Alias& alias : finding.aliases)
      rest.add_occurrence(run, alias.signature, finding.best, finding.id);
    rest.triage(finding.id, {.state = State::Known});
  }
  return rest;
}

// Prints a line for each trial: its name, the file, and the ID and state of the finding that it gave.
void measure(const std::string& python, const fs::path& folder) {
  Remembering target(make_target({.python = python}));
  const auto trial = [&](std::string_view title, Corpus& corpus, const fs::path& file) {
    const std::string id = submit(corpus, target, file);
    if (!id.empty())
      fmt::print("{} {} {} {}\n", title, file.stem().native(), id, name(corpus.finding(id).state));
    std::fflush(stdout);
    return id;
  };
  Corpus whole(folder / "whole", Access::Create);
  std::map<fs::path, std::string> ids;
  for (const auto& entry : fs::directory_iterator(folder / "alone")) ids[entry.path().filename()];
  for (auto& [file, id] : ids) id = trial("stored", whole, folder / "alone" / file);
  std::erase_if(ids, [](const auto& entry) { return entry.second.empty(); });
  for (const auto& [file, id] : ids) {
    for (const char* form : {"alone", "padded"}) {
      Corpus rest = all_known_but(whole, id, folder / "rest");
      trial(form, rest, folder / form / file);
    }
    Corpus all = all_known_but(whole, "", folder / "rest");
    trial("again", all, folder / "padded" / file);
  }
}

}  // namespace
}  // namespace diverge

int main(int count, char** words) try {
  if (count != 3) throw diverge::BadInput("usage: grouping_benchmark PYTHON FOLDER");
  diverge::measure(words[1], words[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
