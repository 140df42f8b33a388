#include "oracles/torch/script_check.h"

#include <algorithm>

#include "oracles/judge/judge.h"
#include "oracles/torch/decode.h"
#include "oracles/torch/runtime.h"

namespace diverge {
namespace {

void put(Trace& trace, size_t step, StepTrace value) {
  trace.resize(std::max(trace.size(), step + 1));
  trace[step] = std::move(value);
}

// What the worker recorded. It made reference runs only of the steps that need them.
class Recording final : public Reference {
 public:
  explicit Recording(const Reply& reply) {
    for (const Message& message : reply.messages) {
      running_ = message.head.value("running", running_);
      note_ = message.head.value("note", note_);
      compiled_something_ = compiled_something_ || message.head.value("graphs", 0) > 0;
      if (message.head.contains("step")) add(message);
    }
    eager_.resize(compiled_.size());
  }

  // "eager" or "compiled"; empty before the first compiled call.
  const std::string& running() const { return running_; }

  void add_compiled_failure(const Failure& failure) {
    eager_.emplace_back();
    compiled_.push_back({.failure = failure});
  }

  Verdict verdict() {
    Verdict verdict = judge(eager_, compiled_, *this);
    if (verdict.outcome == Outcome::Agree && verdict.reason.empty()) verdict.reason = note_;
    if (verdict.outcome != Outcome::Agree || compiled_something_) return verdict;
    return {Outcome::Inconclusive, false, "every call fell back to eager"};
  }

  std::optional<Trace> baseline() override { return baseline_; }

  // A step that this sample was not made for repeats eager's, and so explains nothing.
  std::optional<Sample> sample(int index) override {
    if (static_cast<size_t>(index) >= samples_.size()) return std::nullopt;
    Sample sample = samples_[index];
    sample.trace.resize(eager_.size());
    for (size_t step = 0; step < eager_.size(); ++step) {
      StepTrace& made = sample.trace[step];
      if (!made.failure && made.observations.empty()) made = eager_[step];
    }
    return sample;
  }

 private:
  void add(const Message& message) {
    const nlohmann::json& run = message.head.at("run");
    const auto step = message.head.at("step").get<size_t>();
    if (run.is_string()) {
      put(run == "eager" ? eager_ : run == "compiled" ? compiled_ : baseline_, step, decode_step(message));
      return;
    }
    samples_.resize(std::max(samples_.size(), run.get<size_t>() + 1));
    Sample& sample = samples_[run.get<size_t>()];
    put(sample.trace, step, decode_step(message));
    for (const auto& hazard : message.head.at("hazards")) sample.hazards.push_back(hazard.get<std::string>());
  }

  Trace eager_, compiled_, baseline_;
  std::vector<Sample> samples_;
  std::string running_;
  std::string note_;  // why the script ended early
  bool compiled_something_ = false;
};

bool survives_eagerly(Runtime& runtime, const nlohmann::json& request) {
  return !runtime.run(Lane::Fresh, "scripts.check.run_eagerly", request, kScriptLimits).death;
}

}  // namespace

Verdict check_script(Runtime& runtime, const std::string& path) {
  const nlohmann::json request = {{"path", path}, {"backend", runtime.options().backend}};
  const Reply reply = runtime.run(Lane::Fresh, "scripts.check.check_script", request, kScriptLimits);
  Recording recording(reply);
  if (!reply.death) return recording.verdict();
  if (recording.running().empty()) {
    throw BadInput("{}: the script fails before it compiles anything: {} {}", path, reply.death->type,
                   reply.death->message);
  }
  // A compiled kernel can corrupt memory and kill the process later, in the script's own code.
  if (recording.running() == "compiled" && survives_eagerly(runtime, request)) {
    recording.add_compiled_failure(*reply.death);
    return recording.verdict();
  }
  const Verdict verdict = recording.verdict();
  if (verdict.diverges() && recording.running() == "compiled") return verdict;
  return {Outcome::Inconclusive, verdict.compared, "the eager run itself died: " + reply.death->type};
}

}  // namespace diverge
