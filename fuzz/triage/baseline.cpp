#include "fuzz/triage/baseline.h"

#include <algorithm>

#include <set>
#include "fuzz/triage/bisection.h"
#include "oracles/likeness.h"
#include "oracles/torch/compile_paths.h"

namespace diverge {
namespace {

// A flaky old bug passes now and then.
constexpr int kPassesForRegression = 2;

// Of several backends' verdicts, the one that says most about this failure comes first.
int rank(const Verdict& there, const Verdict& here) {
  if (there.diverges()) return same_symptom(there, here) ? 0 : 2;
  return health_of(there, here) == Health::Good ? 1 : 3;
}

class ComparedTarget final : public Target {
 public:
  ComparedTarget(std::shared_ptr<Target> here, std::shared_ptr<Target> there, std::string backend)
      : here_(std::move(here)), there_(std::move(there)), backend_(std::move(backend)) {
    here_->set_baseline(there_->build());
  }

  Build build() override {
    Build build = here_->build();
    build.baseline = there_->build().id;
    return build;
  }

  SelfTest self_test(Route route, const std::string& backend) override {
    // First, since it shows what a backend of the user's rests on.
    SelfTest test = here_->self_test(route, backend);
    // It would make every failure look old.
    const auto broken = there_->self_test(route, stand_ins(backend).back()).broken;
    if (broken) throw EnvironmentError("the baseline cannot even compile x + y: {}", broken->second.title);
    tested_.insert(backend);
    if (test.broken) test.broken->second.standing = Standing::Regression;
    return test;
  }

  std::vector<Run> search(std::span<const Program> programs) override {
    std::vector<Run> runs = here_->search(programs);
    std::vector<Program> failing;
    std::vector<Verdict*> verdicts;
    for (size_t i = 0; i < runs.size(); ++i) {
      if (!runs[i].verdict.diverges()) continue;
      failing.push_back(programs[i]);
      verdicts.push_back(&runs[i].verdict);
    }
    compare(failing, verdicts, Route::Search);
    return runs;
  }

  Verdict confirm(const Program& program) override {
    Verdict verdict = here_->confirm(program);
    const std::string& backend = backend_.empty() ? program.options.backend : backend_;
    const bool is_added = std::ranges::count(added_backends(), backend) > 0;
    if (verdict.diverges() && (tested_.empty() || (is_added && !tested_.contains(backend))))
      self_test(Route::Alone, backend);
    for (int i = 0; verdict.diverges() && i < kPassesForRegression; ++i) {
      compare({&program, 1}, {&verdict}, Route::Alone);
      if (verdict.standing != Standing::Regression) break;
    }
    return verdict;
  }

  std::optional<Verdict> confirm_on_baseline(const Program& program) override {
    std::optional<Verdict> verdict;
    for (const std::string& backend : stand_ins(program.options.backend)) {
      Verdict next = on_baseline({with_backend(program, backend)}, Route::Alone).front();
      if (next.diverges()) return next;
      if (!verdict) verdict = std::move(next);
    }
    return verdict;
  }

  const Profile& profile() const override { return here_->profile(); }
  std::vector<std::string> backends() override { return here_->backends(); }
  std::vector<std::string> added_backends() override {
    std::vector<std::string> added = backends();
    for (const std::string& common : there_->backends()) std::erase(added, common);
    for (const std::string& path : compile_path_names()) std::erase(added, path);
    return added;
  }
  std::vector<std::string> foundations() override { return here_->foundations(); }
  int batch_size() const override { return here_->batch_size(); }
  std::optional<std::vector<CallValues>> inspect(const Program& program) override {
    return here_->inspect(program);
  }
  std::vector<std::string> doubts(const Program& program) override { return here_->doubts(program); }
  Trace run_eagerly(const Program& program) override { return here_->run_eagerly(program); }
  Blame blame(const Program& program, const Verdict& verdict) override {
    return here_->blame(program, verdict);
  }
  bool symptom_identifies(const Verdict& verdict) const override {
    return here_->symptom_identifies(verdict);
  }
  bool undoing_cures(const Blame& blame, const Program& program, Kind kind) override {
    return here_->undoing_cures(blame, program, kind);
  }
  std::span<const Hunk> change() override { return here_->change(); }
  std::string explain(const Program& program, const std::string& directory) override {
    return here_->explain(program, directory);
  }
  std::vector<ForeignCall> foreign_calls(std::string& note) override { return here_->foreign_calls(note); }

 private:
  static Program with_backend(Program program, const std::string& backend) {
    program.options.backend = backend;
    return program;
  }

  // The baseline's backends for a program that names this one. A backend that only the build under test has
  // may be built on any of them, and a failure that one of them shares is not its own.
  std::vector<std::string> stand_ins(const std::string& named) {
    const std::string& backend = backend_.empty() ? named : backend_;
    if (std::ranges::count(added_backends(), backend) == 0) return {backend};
    return here_->foundations();
  }

  std::vector<Verdict> on_baseline(const std::vector<Program>& programs, Route route) {
    std::vector<Verdict> verdicts;
    try {
      for (const Program& program : programs) {
        const std::string& path = program.options.backend;
        if (std::ranges::count(compile_path_names(), path) > 0 &&
            std::ranges::count(there_->backends(), path) == 0 && std::ranges::count(backends(), path) > 0)
          throw BadInput("the baseline cannot take the path '{}'", path);
      }
      if (route == Route::Alone) return {there_->confirm(programs.front())};
      for (Run& run : there_->search(programs)) verdicts.push_back(std::move(run.verdict));
    } catch (const BadInput& error) {
      // It lacks an op or a backend that some of them need.
      if (programs.size() == 1) return {{.outcome = Outcome::Inconclusive, .reason = error.what()}};
      for (const Program& program : programs) verdicts.push_back(on_baseline({program}, route).front());
    }
    return verdicts;
  }

  void compare(std::span<const Program> programs, const std::vector<Verdict*>& verdicts, Route route) {
    std::vector<Verdict> best(programs.size(), {.outcome = Outcome::Inconclusive});
    for (size_t round = 0;; ++round) {
      std::vector<Program> batch;
      std::vector<size_t> owners;
      for (size_t i = 0; i < programs.size(); ++i) {
        const std::vector<std::string> backends = stand_ins(programs[i].options.backend);
        if (round >= backends.size() || rank(best[i], *verdicts[i]) == 0) continue;
        batch.push_back(with_backend(programs[i], backends[round]));
        owners.push_back(i);
      }
      if (batch.empty()) break;
      const std::vector<Verdict> seen = on_baseline(batch, route);
      for (size_t k = 0; k < seen.size(); ++k) {
        const size_t i = owners[k];
        if (rank(seen[k], *verdicts[i]) < rank(best[i], *verdicts[i])) best[i] = seen[k];
      }
    }
    for (size_t i = 0; i < programs.size(); ++i) set_standing(*verdicts[i], best[i]);
  }

  std::shared_ptr<Target> here_;
  std::shared_ptr<Target> there_;
  std::string backend_;
  std::set<std::string> tested_;  // backends
};

}  // namespace

TargetOptions baseline_options(TargetOptions options) {
  if (options.baseline == "stock") {
    options.backend.clear();
    options.preload.clear();
    options.fault.clear();
  } else {
    options.python = options.baseline;
  }
  options.baseline.clear();
  return options;
}

std::unique_ptr<Target> against_baseline(std::shared_ptr<Target> build, std::shared_ptr<Target> baseline,
                                         std::string backend) {
  return std::make_unique<ComparedTarget>(std::move(build), std::move(baseline), std::move(backend));
}

void set_standing(Verdict& here, const Verdict& there) {
  // A build that stops has not shown what it would have computed.
  const bool stops =
      is_fatal(there.kind) || there.kind == Kind::CompileError || there.kind >= Kind::DataDependent;
  if (there.diverges()) {
    here.standing = stops && is_silent(here.kind) ? Standing::Unknown : Standing::Old;
  } else {
    here.standing = health_of(there, here) == Health::Good ? Standing::Regression : Standing::Unknown;
  }
  here.unlike_baseline =
      there.diverges() && (here.fingerprint != there.fingerprint || !same_symptom(here, there) ||
                           here.step != there.step || here.observation != there.observation);
}

}  // namespace diverge
