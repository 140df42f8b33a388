#include "oracles/judge/judge.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "engine/core/text.h"
#include "oracles/judge/elements.h"
#include "oracles/overlap.h"

namespace diverge {
namespace {

// An error that hangs on rounding shows in the first few samples, and errors are common while searching.
constexpr int kSamplesForErrors = 6;

bool mentions(const Failure& failure, std::initializer_list<std::string_view> phrases) {
  return std::any_of(phrases.begin(), phrases.end(), [&](std::string_view phrase) {
    return failure.message.find(phrase) != std::string::npos;
  });
}

// Checks that depend on what an implementation keeps or where it puts it. Either side may make them alone.
std::optional<std::string> optional_check(const Failure& failure) {
  if (mentions(failure, {"modified by an inplace operation"})) {
    return "a tensor was written before backward, and the two sides need not save the same tensors";
  }
  // Eager mode raises this only once the view is used.
  if (mentions(failure, {"its base or another view of its base has been modified inplace"}))
    return "the base of a view that autograd cannot update was written";
  if (mentions(failure, {"refer to a single memory location", "refers to a single memory location"}))
    return "overlapping writes";
  return std::nullopt;
}

bool is_fatal(const Failure& failure) {
  return failure.kind == FailureKind::Crash || failure.kind == FailureKind::Hang;
}

std::string first_line(const std::string& text) {
  constexpr size_t kLongestTitle = 160;
  const size_t start = std::min(text.find_first_not_of(" \n"), text.size());
  return text.substr(start, std::min(text.find('\n', start) - start, kLongestTitle));
}

const Observation* find(const Trace& trace, size_t step, const std::string& name) {
  if (step >= trace.size()) return nullptr;
  for (const Observation& observation : trace[step].observations) {
    if (observation.name == name) return &observation;
  }
  return nullptr;
}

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

std::string type_text(const Value& value) {
  if (!dtype_of(value)) return "None";
  const DType dtype = *dtype_of(value);
  if (std::holds_alternative<Tensor>(value)) return std::string(name(dtype));
  return dtype == DType::Bool ? "a Python bool" : dtype == DType::Int64 ? "a Python int" : "a Python float";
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
    for (step_ = 0; step_ < std::min(eager_.size(), compiled_.size()) && !(found_ && is_silent(found_->kind));
         ++step_) {
      const StepTrace& eager = eager_[step_];
      const StepTrace& compiled = compiled_[step_];
      if (eager.failure || compiled.failure) {
        judge_failures(eager.failure, compiled.failure);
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
  const Sample* sample(int index) {
    if (index == samples_.size() && !exhausted_) {
      std::optional<Sample> next = reference_.sample(index);
      exhausted_ = !next;
      if (next) {
        hazards_.insert(next->hazards.begin(), next->hazards.end());
        samples_.push_back(std::move(*next));
      }
    }
    return index < samples_.size() ? &samples_[index] : nullptr;
  }

  // Whether `moved` holds for any of the first `limit` samples.
  template <class Moved>
  bool any_sample(Moved moved, int limit = INT32_MAX) {
    for (int i = 0; i < limit && sample(i) != nullptr; ++i) {
      if (moved(sample(i)->trace)) return true;
    }
    return false;
  }

  const Observation* baseline(const std::string& name) {
    if (!baseline_) baseline_ = reference_.baseline().value_or(Trace{});
    return find(*baseline_, step_, name);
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
    if (const std::optional<std::string> reason = optional_check(failure)) return give_up(*reason);
    const auto flips = [&](const Trace& trace) {
      return step_ < trace.size() && trace[step_].failure.has_value() != eager.has_value();
    };
    if (any_sample(flips, kSamplesForErrors)) return give_up("whether the step raises depends on " + cause());
    report(eager ? Kind::MissingError : Kind::CompileError, failure);
  }

  void report_silent(Kind kind, const Observation& observation, Aspect aspect,
                     const std::string& difference) {
    const std::string title = observation.name + ": " + difference;
    report({.kind = kind,
            .observation = observation.name,
            .aspect = aspect,
            .title = title,
            .detail = title,
            .symptom = symptom_of(aspect)});
  }

  void judge_observations(const std::vector<Observation>& eager, const std::vector<Observation>& compiled) {
    if (found_ && found_->kind == Kind::SchemaViolation) return;  // the op explains whatever follows
    // Values first: they matter most, and a difference in aliasing often comes with one.
    for (const auto compare : {&Judge::judge_value, &Judge::judge_metadata}) {
      for (const Observation& expected : eager) {
        (this->*compare)(expected, find(compiled_, step_, expected.name));
        if (found_ && is_silent(found_->kind)) return;
      }
    }
    for (const Observation& extra : compiled) {
      if (extra.role != Role::Output || find(eager_, step_, extra.name) != nullptr) continue;
      return report_silent(Kind::WrongMetadata, extra, Aspect::Structure,
                           "only the compiled side returns it");
    }
  }

  void judge_value(const Observation& expected, const Observation* actual) {
    const auto reshaped = [&](const Trace& trace) {
      const Observation* moved = find(trace, step_, expected.name);
      return moved == nullptr || sizes_of(moved->value) != sizes_of(expected.value);
    };
    if (actual == nullptr || sizes_of(actual->value) != sizes_of(expected.value)) {
      if (any_sample(reshaped)) return give_up("a result's shape depends on " + cause());
      if (actual == nullptr)
        return report_silent(Kind::WrongMetadata, expected, Aspect::Structure, "only the eager side has it");
      return report_silent(Kind::WrongMetadata, expected, Aspect::Shape,
                           fmt::format("shape {} where eager gives {}", to_string(sizes_of(actual->value)),
                                       to_string(sizes_of(expected.value))));
    }
    if (actual->value.index() != expected.value.index() ||
        dtype_of(actual->value) != dtype_of(expected.value)) {
      return report_silent(
          Kind::WrongMetadata, expected, Aspect::DType,
          fmt::format("{} where eager gives {}", type_text(actual->value), type_text(expected.value)));
    }
    judge_elements(expected, *actual);
  }

  void judge_elements(const Observation& expected, const Observation& actual) {
    ElementComparison elements(expected.value, actual.value);
    if (elements.settled()) return;
    if (const Observation* truth = baseline(expected.name)) elements.explain_by_baseline(truth->value);
    const auto settles = [&](const Trace& trace) {
      const Observation* moved = find(trace, step_, expected.name);
      elements.explain_by_sample(moved != nullptr ? moved->value : Value{});
      return elements.settled();
    };
    if (elements.settled() || any_sample(settles)) {
      if (elements.all_masked()) return give_up("a result depends on " + cause());
      if (excused_.empty()) excused_ = fmt::format("{} differs only by {}", expected.name, cause());
      return;
    }
    constexpr std::array kKindByRole = {Kind::WrongValue, Kind::WrongMutation, Kind::WrongGrad};
    report_silent(kKindByRole.at(static_cast<int>(expected.role)), expected, Aspect::Values,
                  elements.summary());
    found_->detail += "\n" + elements.table();
    found_->stable_elements = elements.stable_elements();
  }

  void judge_metadata(const Observation& expected, const Observation* actual) {
    if (actual == nullptr || expected.role == Role::Gradient ||
        sizes_of(actual->value) != sizes_of(expected.value))
      return;
    bool aliases_input = expected.role == Role::Input;
    for (const Observation& other : eager_[step_].observations) {
      const Observation* counterpart = find(compiled_, step_, other.name);
      if (&other == &expected || counterpart == nullptr ||
          sizes_of(counterpart->value) != sizes_of(other.value))
        continue;
      const bool shared = share_memory(expected, other);
      if (shared == share_memory(*actual, *counterpart)) {
        aliases_input = aliases_input || (shared && other.role == Role::Input);
        continue;
      }
      if (!(shared ? share_elements(expected, other) : share_elements(*actual, *counterpart))) continue;
      const auto flips = [&](const Trace& trace) {
        const Observation* a = find(trace, step_, expected.name);
        const Observation* b = find(trace, step_, other.name);
        return a == nullptr || b == nullptr || share_memory(*a, *b) != shared;
      };
      if (any_sample(flips, kSamplesForErrors)) return give_up("whether a result is a view is unspecified");
      return report_silent(
          Kind::WrongMetadata, expected, Aspect::Aliasing,
          fmt::format("shares memory with {} only when {}", other.name, shared ? "run eagerly" : "compiled"));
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

  const Trace& eager_;
  const Trace& compiled_;
  Reference& reference_;
  size_t step_ = 0;

  std::optional<Trace> baseline_;
  std::deque<Sample> samples_;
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
