#include "oracles/torch/scripts/reduce.h"

#include "oracles/likeness.h"
#include "oracles/torch/script_check.h"

namespace diverge {
namespace {

using nlohmann::json;

// A candidate may loop for ever.
constexpr Limits kEagerLimits{.cpu_seconds = 60};

class Reducer {
 public:
  Reducer(Runtime& runtime, ScriptCommand command, const SourceOptions& options)
      : runtime_(runtime), command_(std::move(command)), options_(options) {}

  ReducedSource run() {
    const json start = propose();
    command_.text = best_.text = start.at("text");
    const ScriptReport original = options_.check(command_);
    if (!original.verdict.diverges())
      throw BadInput("{} does not diverge every time, so it cannot be minimized", command_.path);
    best_.verdict = original.verdict;
    complaint_ = original.complaint;
    const json eager = run_eagerly(command_);
    eager_complaint_ = eager.value("complaint", json());
    command_.products = eager.value("products", std::vector<std::string>());
    try {
      best_.finished = shrink();
      if (complaint_.empty() && is_silent(best_.verdict.kind)) {
        complaint_ = "AssertionError";
        if (!accept(start.at("own_check").get<std::string>() + best_.text)) complaint_.clear();
      }
    } catch (const Interrupted&) {
      best_.finished = false;
    }
    best_.fails_by_itself = !complaint_.empty() || is_fatal(best_.verdict.kind);
    return best_;
  }

 private:
  bool shrink() {
    for (json batch = propose().at("candidates"); !batch.empty(); batch = propose().at("candidates")) {
      for (const json& candidate : batch) {
        if (!options_.on_progress(best_.text)) return false;
        if (accept(candidate.at("text"))) break;
        tried_.push_back(candidate.at("key"));
      }
    }
    return true;
  }

  json propose() {
    json request = script_request(command_, "");
    request["tried"] = tried_;
    const Reply reply = runtime_.run(Lane::Eager, "scripts.reduce.propose", request, kScriptLimits);
    if (reply.death) throw BadInput("{}: its source cannot be reduced: {}", command_.path, reply.death->type);
    return reply.messages.at(0).head;
  }

  // Empty if it dies. This takes a fraction of what compiling does, and rules out most candidates.
  json run_eagerly(const ScriptCommand& command) {
    const Reply reply =
        runtime_.run(Lane::Fresh, "scripts.launch.run_eagerly", script_request(command, ""), kEagerLimits);
    return reply.death ? json::object() : reply.messages.at(0).head;
  }

  bool accept(const std::string& text) {
    ScriptCommand candidate = command_;
    candidate.text = text;
    if (run_eagerly(candidate).value("complaint", json()) != eager_complaint_) return false;
    try {
      const ScriptReport report = options_.check(candidate);
      const Verdict& verdict = report.verdict;
      if (!same_failure(verdict, best_.verdict) || verdict.kind != best_.verdict.kind ||
          report.complaint != complaint_)
        return false;
      best_.verdict = verdict;
    } catch (const BadInput&) {
      return false;
    }
    command_.text = best_.text = text;
    return true;
  }

  Runtime& runtime_;
  ScriptCommand command_;
  const SourceOptions& options_;
  ReducedSource best_;
  std::string complaint_;
  json eager_complaint_;
  json tried_ = json::array();
};

}  // namespace

ReducedSource reduce_source(Runtime& runtime, ScriptCommand command, const SourceOptions& options) {
  return Reducer(runtime, std::move(command), options).run();
}

}  // namespace diverge
