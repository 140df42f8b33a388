#include "oracles/torch/canary.h"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "engine/core/text.h"
#include "engine/ir/text_format.h"
#include "oracles/torch/trial.h"

namespace diverge {
namespace {

using nlohmann::json;

constexpr const char* kHealthy = R"(dvg 1
fn(x0, x1) {
  t0 = add(x0, x1)
  return t0
}
call {
  t0 = uniform([5], float32, 1.0, 2.0, 1)
  t1 = uniform([5], float32, 1.0, 2.0, 2)
  return t0, t1
}
call {
  t0 = uniform([5], float32, 1.0, 2.0, 3)
  t1 = uniform([5], float32, 1.0, 2.0, 4)
  return t0, t1
}
)";

// Replaces the function. It is wrong only if Dynamo traces it, and what the backend made of that is run.
constexpr const char* kWrong = R"(
is_compiling = getattr(getattr(torch, "compiler", None), "is_compiling", None) or torch._dynamo.is_compiling

def fn(x0, x1):
    return x0 + x1 + x1 if is_compiling() else x0 + x1
)";

std::string outcome_text(const Verdict& verdict) {
  return verdict.diverges() ? verdict.title : verdict.reason.empty() ? "it agrees" : verdict.reason;
}

// PyTorch takes its defaults from these, and one that is left over is the likeliest cause of a dead canary.
std::string suspect_variables() {
  std::vector<std::string> names;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("TORCH")) names.emplace_back(text.substr(0, text.find('=')));
  }
  return names.empty() ? "" : "; the environment sets " + join(names);
}

std::vector<PatchStatus> patch_statuses(Runtime& runtime, Lane lane, const std::string& scope) {
  std::vector<PatchStatus> statuses;
  for (const Message& message : runtime.run(lane, "patches.report", {{"scope", scope}}).messages) {
    const json& head = message.head;
    statuses.push_back({head.at("name"), head.at("replaces"), head.at("problem"), head.at("optional")});
  }
  return statuses;
}

class Canaries {
 public:
  Canaries(Runtime& runtime, const std::string& backend)
      : runtime_(runtime), program_(parse_program(kHealthy)) {
    program_.options.backend = backend;
    healthy_ = wrong_ = runtime.describe(program_);
    wrong_["source"] = wrong_["source"].get<std::string>() + kWrong;
  }

  // Throws EnvironmentError unless both do what they should, or the healthy one diverges.
  std::optional<std::pair<Program, Verdict>> run_alone() {
    const Verdict healthy = alone(healthy_);
    if (healthy.diverges()) return std::pair(program_, healthy);
    if (!is_healthy(healthy)) {
      throw EnvironmentError("this PyTorch cannot be tested: x + y is not compared ({}){}",
                             outcome_text(healthy), suspect_variables());
    }
    if (const Verdict wrong = alone(wrong_); !wrong.diverges()) {
      throw EnvironmentError(
          "this PyTorch cannot be tested: a program that is wrong on purpose passes ({}){}",
          outcome_text(wrong), suspect_variables());
    }
    return std::nullopt;
  }

  // Empty if both do what they should.
  std::string search_problem() {
    try {
      const std::vector<Trial> trials = {{program_, healthy_}, {program_, wrong_}};
      const std::vector<Run> runs = run_trials(runtime_, Lane::Search, trials);
      if (!is_healthy(runs[0].verdict)) return "x + y gave: " + outcome_text(runs[0].verdict);
      const Verdict& wrong = runs[1].verdict;
      return wrong.diverges() && wrong.kind == Kind::WrongValue
                 ? ""
                 : "a wrong program gave: " + outcome_text(wrong);
    } catch (const EnvironmentError& error) {
      // If the machine is at fault, running alone says so again.
      return error.what();
    }
  }

 private:
  static bool is_healthy(const Verdict& verdict) { return verdict.outcome == Outcome::Agree; }

  Verdict alone(const json& description) {
    const Trial trial{program_, description};
    return run_trials(runtime_, Lane::Fresh, {&trial, 1}).front().verdict;
  }

  Runtime& runtime_;
  Program program_;
  json healthy_, wrong_;
};

// Leaves as few shortcuts switched off as will do, and says which. Nothing if not even all of them will.
std::optional<std::vector<std::string>> find_broken_shortcuts(Runtime& runtime, Canaries& canaries) {
  const auto works_without = [&](const std::vector<std::string>& shortcuts) {
    runtime.switch_off(shortcuts);
    return canaries.search_problem().empty();
  };
  std::vector<std::string> broken;
  for (const PatchStatus& patch : patch_statuses(runtime, Lane::Eager, "search"))
    broken.push_back(patch.name);
  if (!works_without(broken)) return std::nullopt;
  for (const std::string& shortcut : std::vector(broken)) {
    std::vector<std::string> fewer = broken;
    std::erase(fewer, shortcut);
    if (works_without(fewer)) broken = fewer;
  }
  works_without(broken);  // so that the other shortcuts' probes have something to go by
  return broken;
}

}  // namespace

CanaryResult run_canaries(Runtime& runtime, Route route, const std::string& backend) {
  Canaries canaries(runtime, backend);
  CanaryResult result;
  const std::string problem = route == Route::Search ? canaries.search_problem() : "";
  // Findings are confirmed alone, so a search depends on that route too.
  result.test.broken = canaries.run_alone();
  if (route == Route::Alone || result.test.broken) return result;

  const auto broken = problem.empty() ? std::vector<std::string>() : find_broken_shortcuts(runtime, canaries);
  result.search_works = broken.has_value();
  if (!broken) {
    result.test.patches = {{"warm workers", "a new process for each program", "switched off, as " + problem}};
    return result;
  }
  result.test.patches = patch_statuses(runtime, Lane::Search, "search");
  for (PatchStatus& patch : result.test.patches) {
    if (std::find(broken->begin(), broken->end(), patch.name) == broken->end()) continue;
    patch.problem = "switched off, as with it " + problem;
    patch.optional = false;
  }
  for (PatchStatus& patch : patch_statuses(runtime, Lane::Fresh, "server"))
    result.test.patches.push_back(std::move(patch));
  return result;
}

std::vector<PatchStatus> probe_script_patches(Runtime& runtime) {
  return patch_statuses(runtime, Lane::Fresh, "script");
}

}  // namespace diverge
