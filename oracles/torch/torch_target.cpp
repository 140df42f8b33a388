#include "oracles/torch/torch_target.h"

#include "oracles/torch/blame.h"
#include "oracles/torch/decode.h"
#include "oracles/torch/foreign.h"
#include "oracles/torch/trial.h"

namespace diverge {
namespace {

// The programs of a batch share each run of the C++ compiler. Beyond this many, little of its cost is left.
constexpr int kBatchSize = 32;
constexpr Limits kEagerLimits = {.cpu_seconds = 10};

class TorchTarget final : public Target {
 public:
  explicit TorchTarget(std::shared_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {}

  Build build() override { return runtime_->build(); }
  std::vector<std::string> backends() override { return runtime_->backends(); }
  int batch_size() const override { return runtime_->options().device == "cpu" ? kBatchSize : 1; }

  std::vector<Run> search(std::span<const Program> programs) override {
    std::vector<Trial> trials;
    for (const Program& program : programs) trials.push_back({program, runtime_->describe(program)});
    return run_trials(*runtime_, Lane::Search, trials);
  }

  Verdict confirm(const Program& program) override {
    const Trial trial{program, runtime_->describe(program)};
    return run_trials(*runtime_, Lane::Fresh, {&trial, 1}).front().verdict;
  }

  std::optional<std::vector<CallValues>> inspect(const Program& program) override {
    const Reply reply = runtime_->run(
        Lane::Eager, "eager.inspect",
        {{"program", runtime_->describe(program)}, {"names", value_names(program.function)}}, kEagerLimits);
    if (reply.death || reply.messages.size() != program.calls().size()) return std::nullopt;
    std::vector<CallValues> calls;
    for (const Message& message : reply.messages) calls.push_back(decode_values(message));
    return calls;
  }

  Trace run_eagerly(const Program& program) override {
    const Reply reply =
        runtime_->run(Lane::Eager, "eager.trace", {{"program", runtime_->describe(program)}}, kEagerLimits);
    Trace trace;
    for (const Message& message : reply.messages) trace.push_back(decode_step(message));
    if (reply.death) trace.push_back({reply.death});
    return trace;
  }

  Blame blame(const Program& program, const Verdict& verdict) override {
    return blame_in_torch(*runtime_, program, verdict);
  }

  std::string explain(const Program& program, const std::string& directory) override {
    const Reply reply = runtime_->run(Lane::Fresh, "explain.explain",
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
};

}  // namespace

std::unique_ptr<Target> make_torch_target(TargetOptions options) {
  return make_torch_target(std::make_shared<Runtime>(std::move(options)));
}

std::unique_ptr<Target> make_torch_target(std::shared_ptr<Runtime> runtime) {
  return std::make_unique<TorchTarget>(std::move(runtime));
}

}  // namespace diverge
