// A program's steps as the body of `def run(f):`, which a script calls with the function and with its
// compiled form. The set-up of the first call names its values a0, a1, ..., that of the second b0, b1, ...
#pragma once

#include <optional>

#include "oracles/target.h"
#include "oracles/torch/python/statements.h"

namespace diverge::python {

// Whether more than tensors is compared after a call: host values, modes and random generators.
bool observes_state(const Program& program);

class StepWriter {
 public:
  // `values` is empty, or has an entry for each call. Both arguments must outlive the writer.
  StepWriter(Source& source, const std::vector<CallValues>& values);

  // Writes what comes before the first step: the seeds of the generators, and the state.
  void write_state();

  // Writes one step. Unless it is `observed`, results that no later step needs get no name.
  void write(int step, bool observed);

  // Writes `def run(f, step):`, with every step in `with step(KIND, CALL) as seen:`. It tells `seen` what it
  // left. This is all that the worker knows of steps; python/diverge/program.py has its `step`.
  void write_run();

  // Expressions for what the step that was written last has left.
  std::string outputs() const;             // a sequence
  std::string inputs() const;              // a sequence
  std::string outputs_and_inputs() const;  // a sequence
  // What an observation of a verdict names, such as "in1.base" or "grad0".
  std::string observed(std::string_view observation) const;
  // The eager dtype of that, if it is known to be a tensor.
  std::optional<DType> observed_dtype(std::string_view observation) const;

  // The call that a step makes or refers to; for a restart, the one before.
  int call_of(int step) const;

 private:
  void write_call(bool named);
  void write_backward(const BackwardStep& step, bool observed);
  void write_update(const WriteStep& step);

  void write_report();
  std::vector<std::string> roots() const;
  std::string held(const std::string& root, std::string path) const;

  const Function& setup() const;
  Names setup_names() const;
  bool returns_sequence() const;
  std::string result_name() const;
  std::string output(size_t index) const;
  // Null unless the value is known to be a tensor.
  const Tensor* known_tensor(Side side, size_t index) const;

  Source& source_;
  const Program& program_;
  const std::vector<CallValues>& values_;
  bool observes_state_;
  int call_ = 0;
  // Without zeros in their place, gradients that are absent are None.
  bool fills_gradients_ = true;
};

// "size=(2, 3) stride=(3, 1) float32" for a tensor, the number for a scalar, and empty for None.
std::string note_for(const Value& value);

// Whether the observation is of a global mode, and is named by the expression that reads it.
bool is_mode(std::string_view observation);
// Whether it is of what is neither a tensor nor a number: a mode, a string, a length, the keys of a dict.
bool is_text(std::string_view observation);
// Whether a foreign call may draw from PyTorch's generator, going by its name.
bool draws_random_numbers(const Node& node);

// Whether any function of the program has a node for which `matches` holds.
bool uses(const Program& program, const std::function<bool(const Node&)>& matches);
bool uses(const Program& program, std::string_view op);

}  // namespace diverge::python
