#include "oracles/torch/trial.h"

#include <algorithm>

#include "engine/core/rng.h"
#include "engine/core/text.h"
#include "engine/ir/edit.h"
#include "oracles/judge/judge.h"
#include "oracles/torch/compile_paths.h"
#include "oracles/torch/decode.h"
#include "oracles/torch/presumption.h"
#include "oracles/torch/schema_oracle.h"
#include "oracles/torch/torch_reference.h"

namespace diverge {
namespace {

using nlohmann::json;

// A step of a small program takes under a second. A hang found while searching is only a candidate, so the
// limit there is tighter.
constexpr Limits kSearchLimits = {.cpu_seconds = 12};
constexpr Limits kFreshLimits = {.cpu_seconds = 60};
constexpr size_t kLargeBatch = 12;

// What python/diverge/worker/trial.py has said about one program.
struct Record {
  Trace eager;
  Trace compiled;
  std::optional<Failure> load_failure;
  bool finished = false;
  bool compiled_a_graph = false;
  bool used_inductor = false;
  uint64_t fingerprint = 0;
  Run run;  // without its verdict
};

void read_coverage(const json& head, Run& run) {
  run.features = head["features"].get<std::vector<uint64_t>>();
  run.hunks = head["hunks"].get<std::vector<int>>();
  const auto numbers = head["marks"].get<std::vector<int>>();
  for (size_t i = 0; i + 1 < numbers.size(); i += 2) run.marks.push_back({numbers[i], numbers[i + 1]});
}

// A traceback has the build's paths and line numbers.
uint64_t fingerprint_of(const Message& message, const StepTrace& step) {
  if (step.failure) return hash_text(normalize_message(step.failure->message));
  return mix(hash_text(message.head.dump()), hash_text(message.blob));
}

// Gives the worker the unfinished programs, and enters what it says. At least one of them gets finished.
void run_once(Runtime& runtime, Lane lane, std::span<const Trial> trials, std::vector<Record>& records) {
  json programs = json::array();
  std::vector<Record*> sent;
  int patience = 1;
  for (size_t i = 0; i < trials.size(); ++i) {
    if (records[i].finished) continue;
    programs.push_back(trials[i].description);
    patience = std::max(patience, path_named(trials[i].description["backend"].get<std::string>()).patience);
    // Each candidate for a matrix product is built by itself, with the optimizer.
    if (trials[i].program.options.settings.contains("inductor.max_autotune_gemm"))
      patience = std::max(patience, 5);
    sent.push_back(&(records[i] = {}));
  }
  const Reply reply =
      runtime.run(lane, "worker.trial.run", {{"programs", std::move(programs)}},
                  {(lane == Lane::Search ? kSearchLimits : kFreshLimits).cpu_seconds * patience});
  Record* running = sent.front();
  bool on_eager_side = true;
  for (const Message& message : reply.messages) {
    const json& head = message.head;
    if (head.contains("running")) {
      running = sent.at(head["running"]);
      on_eager_side = head["side"] == "eager";
    } else if (head.contains("finished")) {
      running->finished = true;
      running->compiled_a_graph = head["graphs"] > 0;
      running->used_inductor = head["lowered"] > 0;
      running->run.compiled_share = head.value("share", 1.0);
      running->run.seconds = head.value("seconds", 0.0);
      read_coverage(head, running->run);
    } else if (head.contains("cannot_load")) {
      running->load_failure = decode_failure(head["cannot_load"]);
    } else {
      (on_eager_side ? running->eager : running->compiled).push_back(decode_step(message));
      if (!on_eager_side)
        running->fingerprint = mix(running->fingerprint, fingerprint_of(message, running->compiled.back()));
    }
  }
  if (!reply.death || running->finished) return;
  running->finished = true;
  if (on_eager_side) running->eager.push_back({reply.death});
  running->compiled.resize(on_eager_side ? running->eager.size() : running->compiled.size() + 1);
  if (!on_eager_side) running->compiled.back().failure = reply.death;
}

// A search goes on after a death, which is only a candidate. Running it alone tells whose fault it is.
void rule_out_machine(const Runtime& runtime, Lane lane, const Record& record) {
  if (record.load_failure) runtime.rule_out_machine(*record.load_failure);
  for (const Trace* side : {&record.eager, &record.compiled}) {
    for (const StepTrace& step : *side) {
      if (step.failure && (lane == Lane::Fresh || step.failure->kind == FailureKind::Raised))
        runtime.rule_out_machine(*step.failure);
    }
  }
}

// A compiler traces the backward pass during the call, and so meets its error whether or not it is ever run.
// A custom op that was given a backward has one, so there the error is not that of a program without a
// derivative.
bool is_early_backward_error(Runtime& runtime, Program program, const Verdict& verdict) {
  const bool raises = verdict.kind == Kind::CompileError || verdict.kind == Kind::NotImplemented;
  if (!verdict.diverges() || !raises || verdict.detail.find("run_backward") == std::string::npos ||
      verdict.step >= program.steps.size() || !std::holds_alternative<CallStep>(program.steps[verdict.step]))
    return false;
  program.steps.resize(verdict.step + 1);
  program.steps.emplace_back(BackwardStep{.call = call_of_step(program, verdict.step)});
  const Reply reply =
      runtime.run(Lane::Eager, "worker.eager.trace", {{"program", runtime.describe(program)}}, kSearchLimits);
  if (reply.messages.size() != program.steps.size()) return false;
  const std::optional<Failure> eager = decode_step(reply.messages.back()).failure;
  return eager && eager->log.find("torch/_library/autograd.py") == std::string::npos;
}

// Freezing makes constants of the parameters, so whoever changes a module afterwards has no claim.
bool follows_edit_of_frozen_state(const Program& program, const Verdict& verdict) {
  const auto freezing = program.options.settings.find("inductor.freezing");
  if (!verdict.diverges() || !is_silent(verdict.kind) || verdict.step >= program.steps.size() ||
      freezing == program.options.settings.end() || freezing->second == Arg(false))
    return false;
  bool edits = false;
  for (int call = 1; call <= call_of_step(program, verdict.step); ++call)
    for_each_node(program.calls()[call]->setup.body,
                  [&](const Node& node) { edits |= state_slot(node) >= 0; });
  return edits;
}

Verdict decide(Runtime& runtime, const Program& program, Record& record, int samples) {
  if (record.load_failure) {
    const std::string& message = record.load_failure->message;
    return {.outcome = Outcome::Inconclusive,
            .reason = "this PyTorch cannot define the program: " + message.substr(0, message.find('\n'))};
  }
  const auto first_call = std::find_if(program.steps.begin(), program.steps.end(), [](const Step& step) {
    return std::holds_alternative<CallStep>(step);
  });
  if (const size_t step = first_call - program.steps.begin(); step < record.compiled.size()) {
    if (auto violation = check_schemas(runtime, program))
      record.compiled[step].failure = std::move(violation);
  }
  for (StepTrace& step : record.compiled) {
    if (step.failure && comes_from_unbacked_broadcast(*step.failure, program))
      step.failure->kind = FailureKind::DataDependent;
  }
  Verdict verdict = judge(record.eager, record.compiled, *make_reference(runtime, program, samples));
  if (is_early_backward_error(runtime, program, verdict))
    return {.outcome = Outcome::Inconclusive,
            .reason = "the backward pass, which is traced ahead, fails eagerly too"};
  if (follows_edit_of_frozen_state(program, verdict))
    return {.outcome = Outcome::Inconclusive, .reason = "the state was edited after freezing had copied it"};
  verdict.fingerprint = record.fingerprint;
  if (!record.compiled_a_graph) {
    verdict.compared = false;
    if (verdict.outcome == Outcome::Agree) {
      return {.outcome = Outcome::Inconclusive, .reason = "torch.compile made no graph, and ran eagerly"};
    }
  }
  return verdict;
}

std::vector<Run> run_together(Runtime& runtime, Lane lane, std::span<const Trial> trials) {
  std::vector<Record> records(trials.size());
  while (!std::all_of(records.begin(), records.end(), [](const Record& record) { return record.finished; })) {
    run_once(runtime, lane, trials, records);
  }
  // A few programs are variations of a failure, which is judged in full once it has been minimized.
  const int samples = lane == Lane::Search && trials.size() < kLargeBatch ? kSamples / 2 : kSamples;
  std::vector<Run> runs;
  for (size_t i = 0; i < trials.size(); ++i) {
    rule_out_machine(runtime, lane, records[i]);
    if (records[i].used_inductor &&
        std::ranges::count(compile_path_names(), trials[i].description["backend"].get<std::string>()) == 0)
      runtime.own_backend_uses_inductor = true;
    const CompilePath path = path_named(trials[i].description["backend"].get_ref<const std::string&>());
    apply_rules(path, trials[i].program, records[i].eager, records[i].compiled);
    records[i].compiled_a_graph |= path.deploys;
    records[i].run.verdict = decide(runtime, trials[i].program, records[i], samples);
    runs.push_back(std::move(records[i].run));
    if (runtime.watch().on_run && !trials[i].description.contains("undo"))
      runtime.watch().on_run(trials[i].program, runs.back());
  }
  return runs;
}

// One program that our worker cannot cope with must not end a night's run. Many mean that the machine is
// broken.
std::vector<Run> run_apart(Runtime& runtime, std::span<const Trial> trials) {
  constexpr int kMostFaults = 3;
  std::vector<Run> runs;
  int faults = 0;
  for (const Trial& trial : trials) {
    try {
      runs.push_back(run_together(runtime, Lane::Search, {&trial, 1}).front());
    } catch (const WorkerFault& fault) {
      if (++faults > kMostFaults) throw;
      std::vector<std::string> lines = split(fault.what(), '\n');
      std::erase(lines, "");
      runs.push_back(
          {{.outcome = Outcome::Inconclusive, .reason = "diverge's worker failed: " + lines.back()}});
    }
  }
  return runs;
}

}  // namespace

std::vector<Run> run_trials(Runtime& runtime, Lane lane, std::span<const Trial> trials) {
  try {
    return run_together(runtime, lane, trials);
  } catch (const WorkerFault&) {
    if (lane != Lane::Search) throw;
    return run_apart(runtime, trials);
  }
}

}  // namespace diverge
