#include "oracles/native/reference.h"

#include <deque>

#include "oracles/native/perturber.h"
#include "oracles/native/session.h"

namespace diverge::native {
namespace {

// Notes whether each `to` copies, which widening must not change.
class ConversionLog final : public MachineLayer {
 public:
  using MachineLayer::MachineLayer;

  Args apply(const Op& op, Form form, const Args& args) override {
    Args results = inner().apply(op, form, args);
    if (op.name == "to") copies.push_back(results[0] != args[0]);
    reinterprets = reinterprets || (op.name == "view_dtype" &&
                                    (is_inexact(args[1].dtype()) || is_inexact(type(args[0].ref()).dtype)));
    return results;
  }

  std::deque<bool> copies;
  bool reinterprets = false;
};

// Converts every new floating-point tensor to 64 bits. Input data keeps its values.
class Widener final : public MachineLayer {
 public:
  Widener(Machine& inner, std::deque<bool> copies) : MachineLayer(inner), copies_(std::move(copies)) {}

  Args apply(const Op& op, Form form, const Args& original) override {
    Args args = original;
    for (Arg& arg : args) {
      if (arg.is<DType>() && op.family != Family::Input) arg = wide(arg.dtype());
    }
    if (op.name == "to" && !copies_.empty()) {
      args[2] = copies_.front();
      copies_.pop_front();
    }
    Args results = inner().apply(op, form, args);
    for (Arg& result : results) {
      if (!result.is<Ref>()) continue;
      const DType dtype = type(result.ref()).dtype;
      if (wide(dtype) != dtype) result = emit(inner(), "to", {result, wide(dtype)});
    }
    return results;
  }

 private:
  static DType wide(DType dtype) { return is_inexact(dtype) ? promote(dtype, DType::Float64) : dtype; }

  std::deque<bool> copies_;
};

}  // namespace

std::optional<Trace> EngineReference::baseline() {
  eager::Evaluator plain;
  autograd::Recorder plain_recorder(plain);
  ConversionLog log(plain_recorder);
  run_steps(program_, {plain, plain_recorder, log});
  if (log.reinterprets) return std::nullopt;

  eager::Evaluator evaluator;
  autograd::Recorder recorder(evaluator);
  Widener widener(recorder, std::move(log.copies));
  return run_steps(program_, {evaluator, recorder, widener});
}

std::optional<Sample> EngineReference::sample(int index) {
  if (index >= samples_) return std::nullopt;
  if (index < drawn_.size()) return drawn_[index];
  eager::Evaluator evaluator;
  Perturber perturber(evaluator, index);
  autograd::Recorder recorder(perturber);
  Trace trace = run_steps(program_, {evaluator, recorder, recorder});
  Sample drawn{std::move(trace), {perturber.hazards().begin(), perturber.hazards().end()}};
  if (index == drawn_.size()) drawn_.push_back(drawn);
  return drawn;
}

}  // namespace diverge::native
