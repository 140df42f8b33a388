#include "oracles/torch/script_check.h"

#include <map>
#include <nlohmann/json.hpp>

#include <array>
#include "engine/core/text.h"
#include "oracles/judge/judge.h"
#include "oracles/torch/decode.h"
#include "oracles/torch/process/machine.h"

namespace diverge {
namespace {

using nlohmann::json;

constexpr int kSamples = 24;
// The judge keeps a step's samples. Once they take this much memory, so few have to do.
constexpr size_t kSampleBytes = size_t{1} << 29;
constexpr int kFewestSamples = 6;

// Has the worker make reference runs of the step at hand, while the script waits.
class LiveReference final : public Reference {
 public:
  explicit LiveReference(Conversation& worker) : worker_(worker) {}

  std::optional<Trace> baseline() override {
    std::optional<Sample> widened = ask("baseline");
    return widened ? std::optional(std::move(widened->trace)) : std::nullopt;
  }

  std::optional<Sample> sample(int index) override {
    if (index >= (bytes_ > kSampleBytes ? kFewestSamples : kSamples)) return std::nullopt;
    return ask(index);
  }

  // Whether eager code does something else, where the verdict says, when it is told that it is being
  // compiled.
  bool depends_on_asking(const StepTrace& eager, const Verdict& verdict) {
    const std::optional<Sample> told = ask("as if compiled");
    if (!told) return false;
    std::array<Trace, 2> sides = {Trace{eager}, told->trace};
    if (!is_silent(verdict.kind)) return eager.failure.has_value() != sides[1][0].failure.has_value();
    if (verdict.aspect != Aspect::Aliasing) {
      for (Trace& side : sides)
        std::erase_if(side[0].observations,
                      [&](const auto& seen) { return seen.name != verdict.observation; });
    }
    return sides[0][0].observations.size() != sides[1][0].observations.size() ||
           judge(sides[0], sides[1], *this).diverges();
  }

  // Why a run that was asked for could not be made.
  const std::string& trouble() const { return trouble_; }

 private:
  std::optional<Sample> ask(const json& which) {
    worker_.say({{"run", which}});
    const std::optional<Message> answer = worker_.next();
    if (answer) trouble_ = answer->head.value("trouble", trouble_);
    if (!answer || !answer->head.contains("hazards")) return std::nullopt;
    bytes_ += answer->blob.size();
    return Sample{{decode_step(*answer)}, answer->head.at("hazards")};
  }

  Conversation& worker_;
  size_t bytes_ = 0;
  std::string trouble_;
};

// The verdict on a script, from those on its steps.
class Ledger {
 public:
  // No later step can change the verdict.
  bool is_settled() const {
    return found_ && (is_silent(found_->kind) || found_->kind == Kind::SchemaViolation);
  }

  void add(Verdict step) {
    step.step = steps_++;
    compared_ = compared_ || step.compared;
    if (step.outcome == Outcome::Inconclusive) ++unchecked_[step.reason];
    if (step.outcome == Outcome::Invalid && invalid_.empty()) invalid_ = step.reason;
    if (step.outcome == Outcome::Agree && excused_.empty()) excused_ = step.reason;
    if (step.diverges() && (!found_ || step.kind < found_->kind)) found_ = std::move(step);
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

// Follows python/diverge/scripts/check.py through one script.
class ScriptJudge {
 public:
  ScriptJudge(Runtime& runtime, const std::string& path, const std::string& backend)
      : runtime_(runtime), path_(path), request_({{"path", path}, {"backend", backend}}) {}

  Verdict run() {
    if (const std::optional<Failure> death = follow()) return after(*death);
    const Verdict verdict = ledger_.verdict(ending_);
    if (verdict.outcome != Outcome::Agree || compiled_something_) return verdict;
    return {Outcome::Inconclusive, false, "every call fell back to eager"};
  }

 private:
  std::optional<Failure> follow() {
    Conversation worker = runtime_.converse("scripts.check.check_script", request_, kScriptLimits);
    while (const std::optional<Message> message = worker.next()) {
      const json& head = message->head;
      running_ = head.value("running", running_);
      ending_ = head.value("ending", ending_);
      compiled_something_ = compiled_something_ || head.value("graphs", 0) > 0;
      if (head.contains("unchecked")) ledger_.add({Outcome::Inconclusive, false, head.at("unchecked")});
      if (head.contains("step")) judge_step(*message, worker);
    }
    return worker.ending().death;
  }

  // The compiled side follows the eager one.
  void judge_step(const Message& eager, Conversation& worker) {
    const std::optional<Message> compiled = worker.next();
    if (!compiled) return;
    Trace expected(1), actual(1);
    expected[0] = decode_step(eager);
    actual[0] = decode_step(*compiled);
    if (actual[0].failure) runtime_.rule_out_machine(*actual[0].failure);
    LiveReference reference(worker);
    Verdict verdict = judge(expected, actual, reference);
    const auto give_up = [&](const std::string& reason) {
      verdict = {Outcome::Inconclusive, verdict.compared, reason};
    };
    if (verdict.diverges() && eager.head.contains("suspect")) {
      // A custom op whose strides are not those that it declares explains any difference.
      verdict = judge({StepTrace{}}, {StepTrace{decode_failure(eager.head.at("suspect"))}}, reference);
    } else if (verdict.diverges() && reference.depends_on_asking(expected[0], verdict)) {
      give_up("the program asks whether it is being compiled");
    } else if (verdict.diverges() && !reference.trouble().empty()) {
      give_up(reference.trouble());
    } else if (!verdict.diverges() && !eager.head.at("unseen").empty()) {
      give_up(eager.head.at("unseen").front());
    }
    // A difference that the reference runs did not live to explain is no finding.
    if (worker.ending().death) return;
    ledger_.add(std::move(verdict));
    worker.say({{"settled", ledger_.is_settled()}});
  }

  Verdict after(const Failure& death) {
    runtime_.rule_out_machine(death);
    if (death.type == kOutOfMemory) {
      throw EnvironmentError("{}: checking it takes more than {} MB of memory", path_,
                             memory_allowance() >> 20);
    }
    if (running_.empty()) {
      throw BadInput("{}: the script fails before it compiles anything: {} {}\n{}", path_, death.type,
                     death.message, death.log);
    }
    // A compiled kernel can corrupt memory and kill the process later, in the script's own code.
    if (!ledger_.is_settled() && running_ == "compiled" && survives_eagerly()) {
      NoReference none;
      ledger_.add(judge({StepTrace{}}, {StepTrace{death}}, none));
    } else {
      ledger_.add({Outcome::Inconclusive, false, "the eager run itself died: " + death.type});
    }
    return ledger_.verdict("");
  }

  bool survives_eagerly() {
    return !runtime_.run(Lane::Fresh, "scripts.check.run_eagerly", request_, kScriptLimits).death;
  }

  Runtime& runtime_;
  const std::string& path_;
  const json request_;
  Ledger ledger_;
  std::string running_;  // "eager" or "compiled"; empty before the first compiled call
  std::string ending_;
  bool compiled_something_ = false;
};

}  // namespace

Verdict check_script(Runtime& runtime, const std::string& path, const std::string& backend) {
  return ScriptJudge(runtime, path, backend).run();
}

}  // namespace diverge
