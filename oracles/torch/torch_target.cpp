#include "oracles/torch/torch_target.h"

#include <algorithm>

#include "oracles/likeness.h"
#include "oracles/torch/blame.h"
#include "oracles/torch/canary.h"
#include "oracles/torch/decode.h"
#include "oracles/torch/foreign.h"
#include "oracles/torch/python_printer.h"
#include "oracles/torch/trial.h"
#include "oracles/torch/watched_change.h"

namespace diverge {
namespace {

// The programs of a batch share each run of the C++ compiler. Beyond this many, little of its cost is left.
constexpr int kBatchSize = 32;
constexpr Limits kEagerLimits = {.cpu_seconds = 5};

// Every op's kernel, and every generated kernel and check, is called from one of these. An error that comes
// up through them says as little about its cause as a wrong value does.
constexpr std::array kThoroughfares = {"@ _subclasses/fake_tensor.py:", "@ _inductor/runtime/",
                                       "@ _inductor/output_code.py:", "@ _inductor/utils.py:run",
                                       "@ _inductor/compile_fx.py:run"};

// Kernels are built without the optimizer, which hides what only it exposes. So a few of a search's programs
// get Inductor's own level. Those with the fewest steps have the fewest kernels.
void choose_optimized(std::vector<Trial>& trials) {
  constexpr size_t kOneIn = 16;
  std::vector<Trial*> on_cpp;
  for (Trial& trial : trials) {
    if (trial.description["backend"] == "inductor") on_cpp.push_back(&trial);
  }
  std::ranges::stable_sort(on_cpp, {}, [](const Trial* trial) { return trial->program.steps.size(); });
  on_cpp.resize(std::min(on_cpp.size(), trials.size() / kOneIn));
  for (Trial* trial : on_cpp) trial->description["optimized"] = true;
}

class TorchTarget final : public Target {
 public:
  explicit TorchTarget(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}

  Build build() override { return runtime_->build(); }
  const Profile& profile() const override {
    // The stages before Inductor cost a fifth as much.
    static const Profile kProfile = {.early_backend = "aot_eager_decomp_partition",
                                     .quick_backend = "triton",
                                     .silent = {200, 2},
                                     .loud = {120, 1},
                                     .minor = {50, 1},
                                     .seconds_per_finding = 20,
                                     .seconds_to_conclude = 8,
                                     .tolerable_ops = 6,
                                     .retries = 1};
    return kProfile;
  }

  std::vector<std::string> backends() override { return runtime_->backends(); }
  std::vector<std::string> foundations() override {
    if (runtime_->own_backend_uses_inductor) return {"aot_eager", "make_fx", "inductor"};
    return {"aot_eager", "make_fx"};
  }
  int batch_size() const override { return runtime_->options().device == "cpu" ? kBatchSize : 1; }

  SelfTest self_test(Route route, const std::string& backend) override {
    CanaryResult result = run_canaries(*runtime_, route, backend);
    search_works_ = search_works_ && result.search_works;
    for (PatchStatus& patch : result.test.patches) {
      if (change_ && patch.name == "line coverage") patch.optional = false;
    }
    return std::move(result.test);
  }

  std::vector<Run> search(std::span<const Program> programs) override {
    if (!search_works_) {
      std::vector<Run> runs;
      for (const Program& program : programs) runs.push_back({confirm(program)});
      return runs;
    }
    std::vector<Trial> trials;
    for (const Program& program : programs) trials.push_back({program, runtime_->describe(program)});
    choose_optimized(trials);
    return run_trials(*runtime_, Lane::Search, trials);
  }

  Verdict confirm(const Program& program) override {
    const Trial trial{program, runtime_->describe(program)};
    return run_trials(*runtime_, Lane::Fresh, {&trial, 1}).front().verdict;
  }

  std::optional<std::vector<CallValues>> inspect(const Program& program) override {
    nlohmann::json description = runtime_->describe(program);
    if (has_host_code(program))
      description["source"] =
          python_module(program, runtime_->options().device, description["library"], true);
    const Reply reply = runtime_->run(
        Lane::Eager, "worker.eager.inspect",
        {{"program", std::move(description)}, {"names", value_names(program.function)}}, kEagerLimits);
    if (reply.death || reply.messages.size() != program.calls().size()) return std::nullopt;
    std::vector<CallValues> calls;
    for (const Message& message : reply.messages) calls.push_back(decode_values(message));
    return calls;
  }

  std::vector<std::string> doubts(const Program& program) override {
    if (!sifting_works_) return {};
    try {
      const Reply reply = runtime_->run(Lane::Eager, "worker.sift.sift",
                                        {{"program", runtime_->describe(program)}}, kEagerLimits);
      if (reply.death || reply.messages.empty()) return {};
      return reply.messages.front().head.at("doubts").get<std::vector<std::string>>();
    } catch (const WorkerFault&) {
      sifting_works_ = false;  // this release has moved something that it imports
      return {};
    }
  }

  Trace run_eagerly(const Program& program) override {
    const Reply reply = runtime_->run(Lane::Eager, "worker.eager.trace",
                                      {{"program", runtime_->describe(program)}}, kEagerLimits);
    Trace trace;
    for (const Message& message : reply.messages) trace.push_back(decode_step(message));
    if (reply.death) trace.push_back({reply.death});
    return trace;
  }

  Blame blame(const Program& program, const Verdict& verdict) override {
    Blame blame = blame_in_torch(*runtime_, program, verdict);
    if (verdict.standing == Standing::Regression && !change().empty())
      change_->blame(program, verdict, blame);
    return blame;
  }

  bool undoing_cures(const Blame& blame, const Program& program, Kind kind) override {
    return !blame.cure.empty() && !change().empty() && change_->undoing_cures(blame.cure, program, kind);
  }

  void set_baseline(const Build& baseline) override { baseline_ = baseline; }

  std::span<const Hunk> change() override {
    if (!baseline_) return {};
    if (!change_) change_.emplace(*runtime_, *baseline_);
    return change_->hunks();
  }

  bool symptom_identifies(const Verdict& verdict) const override {
    // Any ops can make the expressions for sizes grow until nothing gets through them.
    if (is_fatal(verdict.kind)) return verdict.symptom.ends_with(kInSymbolicSizes);
    if (verdict.kind != Kind::CompileError) return !is_silent(verdict.kind);
    return std::none_of(kThoroughfares.begin(), kThoroughfares.end(),
                        [&](const char* frame) { return verdict.symptom.find(frame) != std::string::npos; });
  }

  std::string explain(const Program& program, const std::string& directory) override {
    const Reply reply = runtime_->run(Lane::Fresh, "worker.explain.explain",
                                      {{"program", runtime_->describe(program)}, {"directory", directory}});
    std::string text;
    for (const Message& message : reply.messages) text += message.head["text"].get<std::string>();
    if (reply.death) text += fmt::format("\nThe process ended here: {}\n{}", reply.death->type, reply.log);
    return text;
  }

  std::vector<ForeignCall> foreign_calls(std::string& note) override {
    return learn_foreign_calls(*runtime_, note);
  }

 private:
  std::shared_ptr<Runtime> runtime_;
  bool search_works_ = true;
  bool sifting_works_ = true;
  std::optional<Build> baseline_;
  std::optional<WatchedChange> change_;
};

}  // namespace

std::unique_ptr<Target> make_torch_target(TargetOptions options) {
  return make_torch_target(std::make_shared<Runtime>(std::move(options)));
}

std::unique_ptr<Target> make_torch_target(std::shared_ptr<Runtime> runtime) {
  return std::make_unique<TorchTarget>(std::move(runtime));
}

}  // namespace diverge
