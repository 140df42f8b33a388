#include "oracles/torch/script_check.h"

#include <array>
#include <filesystem>
#include <map>

#include "engine/core/text.h"
#include "oracles/judge/judge.h"
#include "oracles/torch/process/machine.h"
#include "oracles/torch/scripts/locate.h"
#include "oracles/torch/scripts/survey.h"

namespace diverge {
namespace {

using nlohmann::json;

// The verdict on a script, from those on its steps.
class Ledger {
 public:
  // No later step can change the verdict.
  bool is_settled() const {
    return found_ && (is_silent(found_->kind) || found_->kind == Kind::SchemaViolation);
  }

  bool would_keep(const Verdict& step) const {
    return step.diverges() && (!found_ || step.kind < found_->kind);
  }

  void add(Verdict step) {
    step.step = steps_++;
    compared_ = compared_ || step.compared;
    if (step.outcome == Outcome::Inconclusive) ++unchecked_[step.reason];
    if (step.outcome == Outcome::Invalid && invalid_.empty()) invalid_ = step.reason;
    if (step.outcome == Outcome::Agree && excused_.empty()) excused_ = step.reason;
    if (would_keep(step)) found_ = std::move(step);
  }

  // `ending` says why the script stopped early, if it did.
  Verdict verdict(const std::string& ending) const {
    Verdict verdict = found_.value_or(Verdict{});
    verdict.compared = compared_;
    if (found_) return verdict;
    std::vector<std::string> remarks;
    if (!unchecked_.empty() || steps_ == 0) {
      verdict.outcome = Outcome::Inconclusive;
      remarks = {what_was_not_compared()};
    } else {
      verdict.outcome = invalid_.empty() ? Outcome::Agree : Outcome::Invalid;
      remarks = {invalid_.empty() ? excused_ : invalid_};
    }
    remarks.push_back(ending);
    std::erase(remarks, "");
    verdict.reason = join(remarks, "; ");
    return verdict;
  }

 private:
  std::string what_was_not_compared() const {
    if (steps_ <= 1) return steps_ == 0 ? "nothing was observed" : unchecked_.begin()->first;
    int total = 0;
    std::vector<std::string> reasons;
    for (const auto& [reason, count] : unchecked_) {
      total += count;
      reasons.push_back(unchecked_.size() == 1 ? reason : fmt::format("{} ({})", reason, count));
    }
    return fmt::format("{} of {} calls and backward passes could not be compared: {}", total, steps_,
                       join(reasons, "; "));
  }

  std::optional<Verdict> found_;
  int steps_ = 0;
  bool compared_ = false;
  std::map<std::string, int> unchecked_;  // by reason
  std::string invalid_, excused_;
};

class WorkerPeer final : public Peer {
 public:
  WorkerPeer(Runtime& runtime, const json& request)
      : runtime_(runtime), worker_(runtime.converse("scripts.launch.check_script", request, kScriptLimits)) {}

  std::optional<Message> next() override { return worker_.next(); }
  void say(const json& message) override { worker_.say(message); }
  bool has_died() const override { return death().has_value(); }
  void rule_out_machine(const Failure& failure) const override { runtime_.rule_out_machine(failure); }
  const std::optional<Failure>& death() const { return worker_.ending().death; }

 private:
  Runtime& runtime_;
  Conversation worker_;
};

// Follows one script from step to step.
class ScriptJudge {
 public:
  ScriptJudge(const std::string& python, const CheckOptions& options) : python_(python), options_(options) {}

  // Until the peer ends, or if it `may_leave`, until no later step would count.
  void follow(Peer& peer, bool may_leave) {
    while (std::optional<Message> message = peer.next()) {
      const json& head = message->head;
      running_ = head.value("running", running_);
      ending_ = head.value("ending", ending_);
      report_.complaint = head.value("complaint", report_.complaint);
      compiled_something_ = compiled_something_ || head.value("graphs", 0) > 0;
      if (head.contains("missing")) {
        throw EnvironmentError("the script needs a package that is not there; run: {} -m pip install {}",
                               python_, join(head.at("missing"), " "));
      }
      if (head.contains("unchecked")) ledger_.add({Outcome::Inconclusive, false, head.at("unchecked")});
      if (head.contains("call")) {
        note_call(head);
      } else if (head.contains("step")) {
        take_step(peer, std::move(*message));
      } else {
        continue;
      }
      const bool is_over = ledger_.is_settled() || report_.evidence.stopped_early;
      if (is_over && may_leave) return;
      peer.say({{"settled", is_over}});
    }
  }

  bool is_settled() const { return ledger_.is_settled(); }
  // "eager" or "compiled"; empty before the first compiled call.
  const std::string& running() const { return running_; }

  void add(Verdict verdict) {
    if (ledger_.would_keep(verdict)) report_.location = last_call_;
    ledger_.add(std::move(verdict));
  }

  ScriptReport report() {
    report_.verdict = ledger_.verdict(ending_);
    if (report_.verdict.outcome == Outcome::Agree && !compiled_something_)
      report_.verdict = {Outcome::Inconclusive, false, "every call fell back to eager"};
    return std::move(report_);
  }

 private:
  void note_call(const json& head) {
    last_call_ = {.place = decode_place(head.at("place")), .call = head.at("call")};
    report_.deploys = report_.deploys || head.at("deploys");
    report_.evidence.stopped_early = options_.most_calls > 0 && last_call_.call > options_.most_calls;
    options_.on_progress(fmt::format("call {}", last_call_.call));
  }

  void take_step(Peer& peer, Message first) {
    json head = first.head;
    head.erase("observations");
    const bool is_heavy = head.value("is_heavy", false), is_new = head.value("is_new", false);
    const bool is_backward = head.value("backward", false), has_modules = head.value("has_modules", false);
    std::optional<JudgedStep> step =
        judge_step(peer, std::move(first), {.is_heavy = is_heavy, .is_deep = is_heavy, .measures = is_new});
    if (!step) return;
    Verdict& verdict = step->verdict;
    Location location = last_call_;
    location.call = head.value("of_call", location.call);
    location.is_backward = is_backward;
    if (head.contains("damaged_at")) location.place = decode_place(head.at("damaged_at"));
    count(*step, is_backward);

    if (head.contains("is_new")) {
      Inquiry inquiry(peer, is_backward, is_heavy);
      std::optional<int> culprit;
      if (verdict.outcome == Outcome::Agree && is_new && has_modules) culprit = look_inside(inquiry, *step);
      if (options_.draws_layers && verdict.compared &&
          (verdict.diverges() || report_.evidence.layers.empty()))
        draw_layers(inquiry, true);
      const bool cuts =
          has_modules && options_.cutting >= (is_heavy ? Cutting::LargeModels : Cutting::Models);
      if (ledger_.would_keep(verdict) && (options_.locates || cuts || culprit)) {
        Locator locator(inquiry, verdict, options_, location);
        culprit ? locator.start_from(*culprit) : locator.search();
        report_.cut = cuts ? locator.cut() : std::nullopt;
        if (options_.locates) locator.blame();
      }
    }
    if (ledger_.would_keep(verdict)) report_.location = location;
    ledger_.add(std::move(verdict));
  }

  void count(const JudgedStep& step, bool is_backward) {
    Evidence& evidence = report_.evidence;
    if (!step.verdict.compared) return;
    ++(is_backward ? evidence.backward_passes : evidence.calls);
    evidence.tensors += step.tensors;
    const Distance all = combined(step.distances);
    if (all.norm == 0) return;
    ++evidence.measured;
    evidence.eager_error = std::max(evidence.eager_error, all.relative(all.eager));
    evidence.compiled_error = std::max(evidence.compiled_error, all.relative(all.compiled));
    evidence.unseen = std::max(evidence.unseen, all.relative(std::max(all.noise(), all.compiled)));
  }

  // Where the noise of a model's results could hide a fault. If an op has one, the step gets its verdict.
  std::optional<int> look_inside(Inquiry& inquiry, JudgedStep& step) {
    Evidence& evidence = report_.evidence;
    const Distance all = combined(step.distances);
    const bool is_noisy =
        all.compiled > all.usual_noise() || std::ranges::any_of(inquiry.ops(), &RecordedOp::is_half);
    if (is_noisy) {
      options_.on_progress(fmt::format("call {}: each kind of op alone", last_call_.call));
      Survey survey = survey_ops(inquiry, surveyed_.at(inquiry.is_backward() ? 1 : 0));
      evidence.ops_apart += survey.ops;
      evidence.unseen_in_op = std::max(evidence.unseen_in_op, survey.unseen);
      if (survey.culprit) {
        step.verdict = std::move(survey.step.verdict);
        step.verdict.title = inquiry.ops().at(*survey.culprit).place.op + " alone: " + step.verdict.title;
        step.verdict.detail += "\nIn the results of the whole call, rounding hides this.";
        return survey.culprit;
      }
    }
    const bool rounds = is_noisy || !step.verdict.reason.empty();
    if (rounds && options_.locates && !options_.draws_layers && evidence.layers.empty())
      draw_layers(inquiry, false);
    return std::nullopt;
  }

  void draw_layers(Inquiry& inquiry, bool compiles) {
    options_.on_progress(fmt::format("call {}: the error after each layer", last_call_.call));
    follow_error(inquiry, compiles, report_.evidence);
  }

  const std::string& python_;
  const CheckOptions& options_;
  Ledger ledger_;
  ScriptReport report_;
  Location last_call_;
  std::array<std::set<std::string>, 2> surveyed_;  // forward and backward
  std::string running_, ending_;
  bool compiled_something_ = false;
};

}  // namespace

json script_request(const ScriptCommand& command, const std::string& backend) {
  json script = {{"is_module", command.is_module}, {"arguments", command.arguments}};
  if (command.text) script["text"] = *command.text;
  if (command.products) script["products"] = *command.products;
  return {{"path", command.path}, {"backend", backend}, {"script", script}};
}

ScriptReport check_script(Runtime& runtime, const ScriptCommand& command, const CheckOptions& options) {
  const json request =
      script_request(command, options.backend.empty() ? runtime.options().backend : options.backend);
  const std::string& given = runtime.options().python;
  const std::string python = std::filesystem::is_directory(given) ? given + "/bin/python" : given;
  ScriptJudge steps(python, options);
  std::optional<Failure> death;
  {
    WorkerPeer peer(runtime, request);
    steps.follow(peer, !options.to_the_end);
    death = peer.death();
  }
  if (!death || steps.is_settled()) return steps.report();

  runtime.rule_out_machine(*death);
  if (death->type == kOutOfMemory)
    throw EnvironmentError("{}: checking it takes more than {} MB of memory", command.path,
                           memory_allowance() >> 20);
  if (steps.running().empty()) {
    throw BadInput("{}: the script fails before it compiles anything: {} {}\n{}", command.path, death->type,
                   death->message, death->log);
  }
  // A compiled kernel can corrupt memory and kill the process later, in the script's own code.
  if (steps.running() == "compiled" &&
      !runtime.run(Lane::Fresh, "scripts.launch.run_eagerly", request, kScriptLimits).death) {
    NoReference none;
    steps.add(judge({StepTrace{}}, {StepTrace{*death}}, none));
  } else {
    steps.add({Outcome::Inconclusive, false, "the eager run itself died: " + death->type});
  }
  return steps.report();
}

ScriptReport check_calls(Peer& peer, const std::string& python, const CheckOptions& options) {
  ScriptJudge steps(python, options);
  steps.follow(peer, false);
  return steps.report();
}

}  // namespace diverge
