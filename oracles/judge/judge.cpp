#include "oracles/judge/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include <map>
#include <unordered_map>
#include <utility>
#include "engine/core/text.h"
#include "oracles/judge/elements.h"
#include "oracles/judge/excuses.h"
#include "oracles/overlap.h"

namespace diverge {
namespace {

// An error that hangs on rounding shows in the first few samples, and errors are common while searching.
constexpr int kSamplesForErrors = 6;

bool is_fatal(const Failure& failure) {
  return failure.kind == FailureKind::Crash || failure.kind == FailureKind::Hang;
}

std::string first_line(const std::string& text) {
  constexpr size_t kLongestTitle = 160;
  const size_t start = std::min(text.find_first_not_of(" \n"), text.size());
  return text.substr(start, std::min(text.find('\n', start) - start, kLongestTitle));
}

// A trace whose observations are looked up by name.
class Named {
 public:
  explicit Named(const Trace& trace) : trace_(trace) {}

  const Trace& trace() const { return trace_; }

  const Observation* find(size_t step, std::string_view name) {
    if (step >= trace_.size()) return nullptr;
    const std::vector<Observation>& all = trace_[step].observations;
    if (all.size() <= kFew) {
      const auto found =
          std::find_if(all.begin(), all.end(), [&](const auto& one) { return one.name == name; });
      return found == all.end() ? nullptr : &*found;
    }
    if (std::exchange(indexed_, step) != step) {
      index_.clear();
      for (const Observation& observation : all) index_.emplace(observation.name, &observation);
    }
    const auto found = index_.find(name);
    return found == index_.end() ? nullptr : found->second;
  }

 private:
  static constexpr size_t kFew = 16;

  const Trace& trace_;
  size_t indexed_ = SIZE_MAX;
  std::unordered_map<std::string_view, const Observation*> index_;
};

// What the two sides made of one value.
struct Pair {
  const Observation* expected;
  const Observation* actual;
};

// The pairs of a step that lie in each storage, on the eager side and on the compiled one.
using Sharers = std::array<std::map<int, std::vector<Pair>>, 2>;

bool share_memory(const Observation& a, const Observation& b) {
  return a.storage >= 0 && a.storage == b.storage;
}

// For tensors that share a storage: whether a write to one could show in the other.
bool share_elements(const Observation& a, const Observation& b) {
  const auto placed = [](const Observation& seen) {
    const auto& tensor = std::get<Tensor>(seen.value);
    return Tensor{
        .dtype = tensor.dtype, .sizes = tensor.sizes, .strides = seen.strides, .offset = seen.offset};
  };
  return overlap(placed(a), placed(b));
}

std::string type_text(const Observation& observation) {
  const Value& value = observation.value;
  if (!dtype_of(value)) return first_line(observation.text.value_or("None"));
  const DType dtype = *dtype_of(value);
  if (std::holds_alternative<Tensor>(value)) return std::string(name(dtype));
  return dtype == DType::Bool ? "a Python bool" : dtype == DType::Int64 ? "a Python int" : "a Python float";
}

Kind kind_of(Role role) {
  constexpr std::array kKinds = {Kind::WrongValue, Kind::WrongMutation, Kind::WrongGrad, Kind::WrongMutation,
                                 Kind::WrongMetadata};
  return kKinds.at(static_cast<int>(role));
}

const char* symptom_of(Aspect aspect) {
  switch (aspect) {
    case Aspect::Values: return "values";
    case Aspect::Shape: return "shape";
    case Aspect::DType: return "dtype";
    case Aspect::Aliasing: return "aliasing";
    case Aspect::Strides: return "strides";
    case Aspect::RequiresGrad: return "requires_grad";
    case Aspect::Structure: return "structure";
    case Aspect::None: break;
  }
  return "";
}

class Judge {
 public:
  Judge(const Trace& eager, const Trace& compiled, Reference& reference)
      : eager_(eager), compiled_(compiled), reference_(reference) {}

  Verdict run() {
    const size_t steps = std::min(eager_.trace().size(), compiled_.trace().size());
    bool has_failed = false;
    for (step_ = 0; step_ < steps && !(found_ && is_silent(found_->kind)); ++step_) {
      const StepTrace& eager = eager_.trace()[step_];
      const StepTrace& compiled = compiled_.trace()[step_];
      // It refers to a call that has failed, and so was not carried out.
      if (has_failed && !compiled.failure && compiled.observations.empty()) continue;
      has_failed = has_failed || compiled.failure;
      if (eager.failure || compiled.failure) {
        judge_failures(eager.failure, compiled.failure);
        if (eager.failure && compiled.failure && !compiled.observations.empty())
          judge_observations(eager.observations, compiled.observations);
        // A side that fails alone has not made its changes, and Python's wait until a graph has run. Later
        // steps would start from different states.
        const bool is_behind =
            !eager.failure || !compiled.failure || matches("\na graph is running\n", *compiled.failure);
        if (is_behind && has_state()) break;
      } else if (!eager.observations.empty() && !compiled.observations.empty()) {
        compared_ = true;
        judge_observations(eager.observations, compiled.observations);
      }
    }
    Verdict verdict = found_.value_or(Verdict{});
    verdict.compared = compared_;
    if (found_) return verdict;
    if (!inconclusive_.empty()) return {Outcome::Inconclusive, compared_, inconclusive_};
    if (!invalid_.empty()) return {Outcome::Invalid, compared_, invalid_};
    if (!compared_) return {Outcome::Inconclusive, false, "nothing was observed"};
    return {Outcome::Agree, true, excused_};
  }

 private:
  bool has_state() const {
    return std::ranges::any_of(eager_.trace(), [](const StepTrace& step) {
      return std::ranges::count(step.observations, Role::State, &Observation::role) > 0;
    });
  }

  Named* sample(int index) {
    if (index == samples_.size() && !exhausted_) {
      std::optional<Sample> next = reference_.sample(index);
      exhausted_ = !next;
      if (next) {
        hazards_.insert(next->hazards.begin(), next->hazards.end());
        samples_.emplace_back(runs_.emplace_back(std::move(next->trace)));
      }
    }
    return index < samples_.size() ? &samples_[index] : nullptr;
  }

  // Whether `moved` holds for any of the first `limit` samples.
  template <class Moved>
  bool any_sample(Moved moved, int limit = INT32_MAX) {
    for (int i = 0; i < limit && sample(i) != nullptr; ++i) {
      if (moved(*sample(i))) return true;
    }
    return false;
  }

  const Observation* baseline(const std::string& name) {
    if (!baseline_) baseline_.emplace(runs_.emplace_back(reference_.baseline().value_or(Trace{})));
    return baseline_->find(step_, name);
  }

  std::string cause() const {
    return hazards_.empty() ? "rounding" : join({hazards_.begin(), hazards_.end()});
  }

  void give_up(const std::string& reason) {
    if (inconclusive_.empty()) inconclusive_ = reason;
  }

  // Keeps the divergence that ranks highest, and the earliest of those.
  void report(Verdict verdict) {
    verdict.outcome = Outcome::Diverge;
    verdict.step = static_cast<int>(step_);
    if (!found_ || verdict.kind < found_->kind) found_ = std::move(verdict);
  }

  void report(Kind kind, const Failure& failure) {
    const std::string message = first_line(failure.message);
    const std::string error = failure.type + (failure.type.empty() || message.empty() ? "" : ": ") + message;
    std::string title = kind == Kind::MissingError ? "compiled returns where eager raises " + error : error;
    if (message.empty() && !failure.frame.empty()) title += " in " + failure.frame;
    report({.kind = kind,
            .title = std::move(title),
            .detail = failure.log.empty() ? failure.message : failure.log,
            .symptom =
                fmt::format("{}: {} @ {}", failure.type, normalize_message(failure.message), failure.frame)});
  }

  void judge_failures(const std::optional<Failure>& eager, const std::optional<Failure>& compiled) {
    for (const auto* side : {&eager, &compiled}) {
      if (*side) rule_out_machine(**side);
      if (*side && (*side)->kind == FailureKind::Schema) return report(Kind::SchemaViolation, **side);
    }
    if (found_ && found_->kind == Kind::SchemaViolation) return;
    if (eager && eager->kind != FailureKind::Raised) {
      return give_up(is_fatal(*eager) ? "the eager run itself died: " + eager->type
                                      : first_line(eager->message));
    }
    if (compiled && is_fatal(*compiled))
      return report(compiled->kind == FailureKind::Crash ? Kind::Crash : Kind::Hang, *compiled);
    if (eager && compiled) {
      if (invalid_.empty()) invalid_ = first_line(eager->message);
      return;
    }
    const Failure& failure = eager ? *eager : *compiled;
    if (failure.kind == FailureKind::Limitation) return give_up(first_line(failure.message));
    if (failure.kind == FailureKind::DataDependent) return report(Kind::DataDependent, failure);
    if (const Excuse* excuse = excuse_for(failure)) {
      if (excuse->ruling == Ruling::Optional) return give_up(std::string(excuse->reason));
      if (compiled && excuse->ruling == Ruling::Declined)
        return give_up(fmt::format("{}: {}", excuse->reason, first_line(failure.message)));
      if (compiled && excuse->ruling == Ruling::DataDependent) return report(Kind::DataDependent, failure);
      if (compiled && excuse->ruling == Ruling::NotImplemented) return report(Kind::NotImplemented, failure);
    }
    const auto flips = [&](const Named& run) {
      return step_ < run.trace().size() && run.trace()[step_].failure.has_value() != eager.has_value();
    };
    if (any_sample(flips, kSamplesForErrors)) return give_up("whether the step raises depends on " + cause());
    report(eager ? Kind::MissingError : Kind::CompileError, failure);
  }

  void report_silent(Kind kind, const Observation& observation, Aspect aspect, const std::string& difference,
                     const std::string& partner = "") {
    const std::string title = observation.name + ": " + difference;
    report({.kind = kind,
            .observation = observation.name,
            .partner = partner,
            .aspect = aspect,
            .title = title,
            .detail = title,
            .symptom = symptom_of(aspect)});
  }

  void judge_observations(const std::vector<Observation>& eager, const std::vector<Observation>& compiled) {
    if (found_ && found_->kind == Kind::SchemaViolation) return;  // the op explains whatever follows
    // Values first: they matter most, and a difference in aliasing often comes with one.
    std::vector<Pair> pairs;
    Sharers sharers;
    for (const Observation& expected : eager) {
      const Observation* actual = compiled_.find(step_, expected.name);
      judge_value(expected, actual);
      if (found_ && is_silent(found_->kind)) return;
      if (actual == nullptr || expected.role == Role::Gradient ||
          sizes_of(actual->value) != sizes_of(expected.value))
        continue;
      const Pair pair = pairs.emplace_back(Pair{&expected, actual});
      if (expected.storage >= 0) sharers[0][expected.storage].push_back(pair);
      if (actual->storage >= 0) sharers[1][actual->storage].push_back(pair);
    }
    for (const Pair& pair : pairs) {
      judge_metadata(*pair.expected, pair.actual, sharers);
      if (found_ && is_silent(found_->kind)) return;
    }
    for (const Observation& extra : compiled) {
      if (extra.role != Role::Output || eager_.find(step_, extra.name) != nullptr) continue;
      return report_silent(Kind::WrongMetadata, extra, Aspect::Structure,
                           "only the compiled side returns it");
    }
  }

  // Whether some sample gives the value another form than eager does.
  template <class Form>
  bool is_open(const Observation& expected, Form form, int limit = INT32_MAX) {
    const auto moves = [&](Named& run) {
      const Observation* moved = run.find(step_, expected.name);
      return moved == nullptr || form(*moved) != form(expected);
    };
    return any_sample(moves, limit);
  }

  void judge_value(const Observation& expected, const Observation* actual) {
    const auto shape = [](const Observation& seen) { return sizes_of(seen.value); };
    const auto type = [](const Observation& seen) {
      return std::tuple(seen.value.index(), dtype_of(seen.value), seen.text);
    };
    const Kind misplaced = expected.role == Role::State ? Kind::WrongMutation : Kind::WrongMetadata;
    if (actual == nullptr || shape(*actual) != shape(expected)) {
      if (is_open(expected, shape)) return give_up("a result's shape depends on " + cause());
      if (actual == nullptr)
        return report_silent(misplaced, expected, Aspect::Structure, "only the eager side has it");
      return report_silent(misplaced, expected, Aspect::Shape,
                           fmt::format("shape {} where eager gives {}", to_string(shape(*actual)),
                                       to_string(shape(expected))));
    }
    if (type(*actual) == type(expected)) return judge_elements(expected, *actual);
    const auto form = [](const Observation& seen) { return seen.text.value_or(type_text(seen)); };
    const bool texts = expected.text && actual->text;
    if (is_open(expected, form, texts ? INT32_MAX : kSamplesForErrors))
      return give_up("a result depends on " + cause());
    report_silent(
        texts || differ_as_integers(expected.value, actual->value) ? kind_of(expected.role) : misplaced,
        expected, texts ? Aspect::Values : Aspect::DType,
        fmt::format("{} where eager gives {}", type_text(*actual), type_text(expected)));
  }

  void judge_elements(const Observation& expected, const Observation& actual) {
    ElementComparison elements(expected.value, actual.value);
    const auto settles = [&](Named& run) {
      const Observation* moved = run.find(step_, expected.name);
      elements.explain_by_sample(moved != nullptr ? moved->value : Value{});
      return elements.settled();
    };
    bool differed = false;
    while (elements.find_suspects()) {
      differed = true;
      if (const Observation* truth = baseline(expected.name)) elements.explain_by_baseline(truth->value);
      if (elements.settled() || any_sample(settles)) continue;
      report_silent(kind_of(expected.role), expected, Aspect::Values, elements.summary());
      found_->detail += "\n" + elements.table();
      found_->stable_elements = elements.stable_elements();
      return;
    }
    if (elements.all_masked()) return give_up("a result depends on " + cause());
    if (differed && excused_.empty()) excused_ = fmt::format("{} differs only by {}", expected.name, cause());
  }

  void judge_metadata(const Observation& expected, const Observation* actual, Sharers& sharers) {
    bool aliases_input = expected.role == Role::Input;
    std::vector<Pair> neighbours = sharers[0][expected.storage];
    const std::vector<Pair>& compiled_neighbours = sharers[1][actual->storage];
    neighbours.insert(neighbours.end(), compiled_neighbours.begin(), compiled_neighbours.end());
    for (const Pair& neighbour : neighbours) {
      const Observation& other = *neighbour.expected;
      const Observation* counterpart = neighbour.actual;
      if (&other == &expected) continue;
      const bool shared = share_memory(expected, other);
      if (shared == share_memory(*actual, *counterpart)) {
        aliases_input = aliases_input || (shared && other.role == Role::Input);
        continue;
      }
      if (!(shared ? share_elements(expected, other) : share_elements(*actual, *counterpart))) continue;
      const auto flips = [&](Named& run) {
        const Observation* a = run.find(step_, expected.name);
        const Observation* b = run.find(step_, other.name);
        return a == nullptr || b == nullptr || share_memory(*a, *b) != shared;
      };
      if (any_sample(flips, kSamplesForErrors)) return give_up("whether a result is a view is unspecified");
      return report_silent(
          Kind::WrongMetadata, expected, Aspect::Aliasing,
          fmt::format("shares memory with {} only when {}", other.name, shared ? "run eagerly" : "compiled"),
          other.name);
    }
    // A compiler may lay out a new tensor as it likes, but an input and the views of one have their layout.
    if (aliases_input && !same_layout(expected, *actual)) {
      return report_silent(Kind::WrongMetadata, expected, Aspect::Strides,
                           fmt::format("strides {} where eager gives {}", to_string(actual->strides),
                                       to_string(expected.strides)));
    }
    if (expected.role == Role::Output && expected.requires_grad != actual->requires_grad) {
      report_silent(
          Kind::WrongMetadata, expected, Aspect::RequiresGrad,
          fmt::format("requires grad only when {}", expected.requires_grad ? "run eagerly" : "compiled"));
    }
  }

  static bool same_layout(const Observation& expected, const Observation& actual) {
    const Sizes sizes = sizes_of(expected.value);
    if (expected.storage < 0 || expected.strides.size() != sizes.size() ||
        actual.strides.size() != sizes.size())
      return true;
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      if (sizes[dim] > 1 && expected.strides[dim] != actual.strides[dim]) return false;
    }
    return true;
  }

  Named eager_;
  Named compiled_;
  Reference& reference_;
  size_t step_ = 0;

  std::deque<Trace> runs_;  // of the reference
  std::optional<Named> baseline_;
  std::deque<Named> samples_;
  bool exhausted_ = false;
  std::set<std::string> hazards_;

  std::optional<Verdict> found_;
  bool compared_ = false;
  std::string inconclusive_, invalid_, excused_;
};

}  // namespace

Verdict judge(const Trace& eager, const Trace& compiled, Reference& reference) {
  return Judge(eager, compiled, reference).run();
}

}  // namespace diverge
