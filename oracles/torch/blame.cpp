#include "oracles/torch/blame.h"

#include <algorithm>
#include <array>

#include "engine/ir/edit.h"
#include "oracles/likeness.h"
#include "oracles/torch/compile_paths.h"
#include "oracles/torch/description.h"
#include "oracles/torch/trial.h"

namespace diverge {
namespace {

using nlohmann::json;

constexpr const char* kPostGrad = "torch._inductor.fx_passes.post_grad";

// The first that makes the divergence go is the culprit. So a pass comes before the group that it is in, and
// a graph pass before what sees its output.
constexpr std::array<Switch, 11> kSwitches = {
    {{"pattern matching", "pattern_matcher"},
     {"constant folding", "joint_graph_constant_folding"},
     {"common subexpressions", "cse", "False", "torch._functorch.config"},
     {"no-op removal", "remove_noop_ops", "...", kPostGrad},
     {"re-inplacing", "reinplace_inplaceable_ops", "...", kPostGrad},
     {"post-grad passes", "use_post_grad_passes"},
     {"joint-graph passes", "use_joint_graph_passes"},
     {"vectorization", "cpp.simdlen", "1"},
     {"in-place buffers", "inplace_buffers"},
     {"buffer reuse", "allow_buffer_reuse"},
     {"fusion", "max_fusion_size", "1"}}};

enum class Result : uint8_t { Passes, Fails, FailsOtherwise, Unclear };
constexpr std::array kResultNames = {"passes", "fails", "fails in another way", "cannot be judged"};

class Blamer {
 public:
  Blamer(Runtime& runtime, const Program& program, const Verdict& verdict)
      : runtime_(runtime), program_(program), verdict_(verdict), description_(runtime.describe(program)) {}

  Blame run() {
    if (verdict_.kind == Kind::SchemaViolation) return {.stage = "custom op"};
    find_stage();
    if (is_silent(verdict_.kind) || verdict_.kind == Kind::MissingError) check_staleness();
    const bool in_inductor = blame_.stage == "inductor" || !path_named(backend()).sibling.empty();
    if (in_inductor && is_silent(verdict_.kind) && !blame_.stale) find_culprit();
    return std::move(blame_);
  }

 private:
  // An error must have the same message to be the same bug; a silent difference may surface in another value,
  // and a bad access ends each path in its own way.
  Result classify(const Verdict& got) const {
    if (got.outcome == Outcome::Agree) return Result::Passes;
    if (!got.diverges()) return Result::Unclear;
    const bool same = is_silent(verdict_.kind) || verdict_.kind == Kind::Crash ? same_sort(got, verdict_)
                                                                               : same_symptom(got, verdict_);
    return same ? Result::Fails : Result::FailsOtherwise;
  }

  std::vector<Result> try_all(const std::vector<Trial>& trials, const std::vector<std::string>& labels) {
    std::vector<Result> results;
    for (const Run& run : run_trials(runtime_, Lane::Search, trials)) {
      const Result result = classify(run.verdict);
      blame_.ablation.push_back(labels[results.size()] + ": " + kResultNames.at(static_cast<int>(result)));
      results.push_back(result);
    }
    return results;
  }

  Trial on_path(const Program& program, const std::string& path) const {
    return {program, describe_program(program, path, runtime_.options().device)};
  }

  const std::string& backend() const { return description_["backend"].get_ref<const std::string&>(); }

  // Later variations take the path if it fails, as it is cheaper or says more.
  Result try_path(std::string_view name) {
    const Trial trial = on_path(program_, std::string(name));
    const Result result = try_all({trial}, {fmt::format("backend=\"{}\"", name)})[0];
    if (result == Result::Fails) description_ = trial.description;
    return result;
  }

  // Tries the paths that run only the first of this one's stages, shortest first, and then its sibling.
  void find_stage() {
    const std::string own = backend();
    const CompilePath path = path_named(own);
    std::vector<std::string_view> others;
    if (!path.sibling.empty() && runtime_.options().device == "cpu") others.push_back(path.sibling);
    for (CompilePath later = path; !later.after.empty(); later = path_named(later.after))
      others.push_back(later.after);
    Result result = Result::Passes;
    for (; !others.empty() && result != Result::Fails; others.pop_back()) result = try_path(others.back());
    const bool is_unsure = result != Result::Passes && result != Result::Fails && !path.unsure_stage.empty();
    blame_.stage = is_unsure ? path.unsure_stage : path_named(backend()).stage;
    blame_.ablation.push_back(fmt::format("backend=\"{}\": fails", own));
    if (simulates_gpu(backend(), runtime_.options().device)) blame_.ablation.emplace_back(kOnlySimulated);
  }

  // Runs the failing step's call without the calls before it.
  void check_staleness() {
    if (verdict_.step >= program_.steps.size()) return;
    const int call = call_of_step(program_, verdict_.step);
    if (call <= 0) return;

    Program alone = program_;
    alone.steps.resize(verdict_.step + 1);
    alone = with_only_call(std::move(alone), call);
    std::vector<Trial> trials = {on_path(alone, description_["backend"])};
    std::vector<std::string> labels = {fmt::format("call {} alone", call)};
    Program dynamic = alone;
    // A recompile makes sizes symbolic, and a miscompile of those is not staleness.
    if (program_.options.dynamic == Dynamic::Automatic) {
      dynamic.options.dynamic = Dynamic::On;
      trials.push_back(on_path(dynamic, description_["backend"]));
      labels.push_back(labels[0] + ", dynamic=True");
    }
    const std::vector<Result> results = try_all(trials, labels);
    blame_.stale = results.front() == Result::Passes && results.back() != Result::Fails;
  }

  void find_culprit() {
    json names = json::array();
    for (const Switch& option : kSwitches) names.push_back({option.module, option.name});
    const Reply reply = runtime_.run(Lane::Search, "worker.compiling.existing", {{"names", names}});
    if (reply.death) return;

    std::vector<Trial> trials;
    std::vector<std::string> labels;
    std::vector<const char*> suspects;
    for (const Switch& option : kSwitches) {
      if (!reply.messages.at(0).head.at(option.name).get<bool>()) continue;
      trials.push_back({program_, description_});
      trials.back().description["settings"].push_back({option.module, option.name, option.value});
      const bool skips = std::string_view(option.value) == "...";
      labels.push_back(skips ? fmt::format("without {}.{}", option.module, option.name)
                             : fmt::format("{}.{} = {}", option.module, option.name, option.value));
      suspects.push_back(option.culprit);
    }
    const std::vector<Result> results = try_all(trials, labels);
    // Then it passes in this worker whatever is switched off.
    if (std::ranges::count(results, Result::Passes) == std::ssize(results)) {
      blame_.ablation.resize(blame_.ablation.size() - results.size());
      return;
    }
    const auto cured = std::find(results.begin(), results.end(), Result::Passes);
    if (cured != results.end()) blame_.culprit = suspects[cured - results.begin()];
  }

  Runtime& runtime_;
  const Program& program_;
  const Verdict& verdict_;
  json description_;
  Blame blame_;
};

}  // namespace

std::span<const Switch> inductor_switches() { return kSwitches; }

Blame blame_in_torch(Runtime& runtime, const Program& program, const Verdict& verdict) {
  return Blamer(runtime, program, verdict).run();
}

}  // namespace diverge
