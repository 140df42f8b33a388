#include "oracles/torch/scripts/step_judge.h"

#include <algorithm>
#include <array>

#include "oracles/judge/judge.h"
#include "oracles/torch/decode.h"

namespace diverge {
namespace {

using nlohmann::json;

constexpr int kSamples = 24;
// The judge keeps a step's samples. Once they take this much memory, so few have to do.
constexpr size_t kSampleBytes = size_t{1} << 29;
constexpr int kFewestSamples = 6;
// Samples come in opposite pairs. No later one is worth seconds if a pair is this far from explaining a
// tensor.
constexpr int kPair = 2;
constexpr double kGross = 5;
// The norm of fewer errors is a matter of chance.
constexpr int64_t kFewestElements = 16;

// Has the peer make reference runs of the step at hand, while the script waits.
class LiveReference final : public Reference {
 public:
  LiveReference(Peer& peer, const Care& care) : peer_(peer), care_(care) {}

  std::optional<Trace> baseline() override {
    std::optional<Sample> widened = run("baseline");
    return widened ? std::optional(std::move(widened->trace)) : std::nullopt;
  }

  std::optional<Sample> sample(int index) override {
    if (index == 0) pools_ = care_.is_deep && !distances_.empty();
    if (index == 0 && pools_) return run("pooled");
    index -= pools_ ? 1 : 0;
    if (index >= (bytes_ > kSampleBytes ? kFewestSamples : kSamples) || is_hopeless(index))
      return std::nullopt;
    return run(index);
  }

  // Whether eager code does something else, where the verdict says, when it is told that it is being
  // compiled.
  bool depends_on_asking(const StepTrace& eager, const Verdict& verdict) {
    const std::optional<Sample> told = run("as if compiled");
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

  // A tensor that is further from float64 than any legitimate run is.
  const Distance* find_outlier() {
    if (distances_.empty()) ask({{"measure", "baseline"}});
    const int samples = care_.is_heavy ? kFewestSamples : kSamples;
    for (int i = 0; i < samples && suspect(1) != nullptr && !is_hopeless(i); ++i) {
      if (!ask({{"measure", i}})) return nullptr;
    }
    if (suspect(1) != nullptr) ask({{"measure", "as if compiled"}});
    return suspect(1);
  }

  void start_part() { bytes_ = 0; }
  const std::vector<Distance>& distances() const { return distances_; }
  // Why a run that was asked for could not be made.
  const std::string& trouble() const { return trouble_; }

 private:
  const Distance* suspect(double factor) const {
    const auto found = std::ranges::find_if(distances_, [&](const Distance& each) {
      return (each.count >= kFewestElements || factor > 1) && each.compiled > factor * each.noise();
    });
    return found == distances_.end() ? nullptr : &*found;
  }

  bool is_hopeless(int samples) const {
    return care_.is_heavy && (samples >= kPair || care_.seeks_agreement) && suspect(kGross) != nullptr;
  }

  std::optional<Message> ask(const json& request) {
    peer_.say(request);
    std::optional<Message> answer = peer_.next();
    if (answer) trouble_ = answer->head.value("trouble", trouble_);
    if (!answer || !answer->head.contains("hazards")) return std::nullopt;
    const json rows = answer->head.value("distances", json::array());
    if (request.front() != "baseline") {
      add_sample(distances_, rows);
    } else if (distances_.empty()) {
      distances_ = decode_distances(rows);
    }
    return answer;
  }

  std::optional<Sample> run(const json& which) {
    const std::optional<Message> answer = ask({{"run", which}});
    if (!answer) return std::nullopt;
    bytes_ += answer->blob.size();
    Sample sample{{decode_step(*answer)}, answer->head.at("hazards")};
    // A model meets some tie or other, which is seldom why it differs.
    if (care_.is_deep) sample.hazards.emplace_back("rounding");
    return sample;
  }

  Peer& peer_;
  Care care_;
  std::vector<Distance> distances_;
  size_t bytes_ = 0;
  bool pools_ = false;
  std::string trouble_;
};

Verdict judge_part(const json& head, const Trace& expected, const Trace& actual, LiveReference& reference) {
  reference.start_part();
  const Verdict verdict = judge(expected, actual, reference);
  const auto give_up = [&](const std::string& reason) {
    return Verdict{Outcome::Inconclusive, verdict.compared, reason};
  };
  if (!verdict.diverges()) return head.at("unseen").empty() ? verdict : give_up(head.at("unseen").front());
  // A custom op whose strides are not those that it declares explains any difference.
  if (head.contains("suspect"))
    return judge({StepTrace{}}, {StepTrace{decode_failure(head.at("suspect"))}}, reference);
  if (reference.depends_on_asking(expected[0], verdict))
    return give_up("the program asks whether it is being compiled");
  return reference.trouble().empty() ? verdict : give_up(reference.trouble());
}

Verdict verdict_on(const Distance& outlier, const StepTrace& eager) {
  const auto seen = std::ranges::find(eager.observations, outlier.name, &Observation::name);
  const Role role = seen == eager.observations.end() ? Role::Output : seen->role;
  const std::string title =
      fmt::format("{}: off by {:.2g} of its norm, where eager is off by {:.2g}", outlier.name,
                  outlier.relative(outlier.compiled), outlier.relative(outlier.eager));
  return {.outcome = Outcome::Diverge,
          .compared = true,
          .kind = role == Role::Output     ? Kind::WrongValue
                  : role == Role::Gradient ? Kind::WrongGrad
                                           : Kind::WrongMutation,
          .observation = outlier.name,
          .aspect = Aspect::Values,
          .title = title,
          .detail =
              fmt::format("{}\nNo single element is out of bounds, but over all {} of them rounding explains "
                          "at most {:.2g}.",
                          title, outlier.count, outlier.relative(outlier.noise())),
          .symptom = "values"};
}

}  // namespace

std::optional<JudgedStep> judge_step(Peer& peer, Message first, const Care& care) {
  LiveReference reference(peer, care);
  JudgedStep step;
  Verdict& verdict = step.verdict;
  Trace expected(1), actual(1);
  for (std::optional<Message> eager = std::move(first); eager; eager = peer.next()) {
    std::optional<Message> compiled = peer.next();
    if (!compiled) return std::nullopt;
    expected[0] = decode_step(*eager);
    actual[0] = decode_step(*compiled);
    compiled.reset();
    eager->blob.clear();
    if (actual[0].failure) peer.rule_out_machine(*actual[0].failure);
    Verdict part = judge_part(eager->head, expected, actual, reference);
    if (part.diverges() ||
        (verdict.outcome == Outcome::Agree && (part.outcome != Outcome::Agree || verdict.reason.empty())))
      verdict = std::move(part);
    if (verdict.diverges() || !eager->head.at("more").get<bool>()) break;
    peer.say({{"next", true}});
  }
  if (care.measures && verdict.outcome == Outcome::Agree) {
    const Distance* outlier = reference.find_outlier();
    if (outlier != nullptr && outlier->norm > 0 && reference.trouble().empty())
      verdict = verdict_on(*outlier, expected[0]);
  }
  // A difference that the reference runs did not live to explain is no finding.
  if (peer.has_died()) return std::nullopt;
  step.tensors = std::ranges::count_if(expected[0].observations, [](const Observation& seen) {
    return std::holds_alternative<Tensor>(seen.value) && !seen.name.ends_with(".grad");
  });
  step.distances = reference.distances();
  return step;
}

}  // namespace diverge
