// A program under construction. Each statement is evaluated in every call before it is accepted, so the
// program is valid in all of them, and its concrete shapes and values are there to choose the next one by.
//
// A statement that is refused gives kNothing, and one that uses kNothing is refused in turn. Productions can
// therefore be written as straight-line code.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <memory>

#include "engine/autograd/recorder.h"
#include "engine/eager/evaluator.h"
#include "engine/ir/interpreter.h"
#include "oracles/target.h"

namespace diverge::grammar {

inline constexpr int kMaxCalls = 4;
inline constexpr Ref kNothing;

// The size of one dimension in each call. Calls that do not exist repeat the first. Two dimensions with the
// same extent can stand for one another, which spares the generator all symbolic reasoning.
using Extent = std::array<int64_t, kMaxCalls>;
using Shape = std::vector<Extent>;

constexpr Extent fixed(int64_t size) { return {size, size, size, size}; }
constexpr bool is_fixed(const Extent& extent) { return extent == fixed(extent[0]); }
int64_t smallest(const Extent& extent);
int64_t largest(const Extent& extent);
Extent product(const Shape& shape);

struct ValueInfo {
  bool exists = false;
  bool is_tensor = false;
  DType dtype = DType::Float32;  // of a scalar: Bool, Int64 or Float64
  Shape shape;
  bool is_parameter = false;
  bool unbacked = false;  // a size of it, or the scalar itself, depends on data
  int uses = 0;

  int rank() const { return static_cast<int>(shape.size()); }
};

// One call: its set-up so far, and the machines that hold its values.
class Call {
 public:
  Call();

  // Adds a statement to the set-up, and gives its first result. Throws if eager rejects it.
  Arg emit(std::string_view op, Args args);
  Arg literal(const Value& value);
  // Starts afresh with another set-up, on new machines.
  void replay(Function other);
  // A size, as a constant that is named once for each extent.
  Arg dimension(const Extent& extent, int call);

  // Rejects what PyTorch leaves undefined, while `strict` is set.
  struct Guard final : MachineLayer {
    explicit Guard(eager::Evaluator& inner) : MachineLayer(inner), evaluator(inner) {}
    Args apply(const Op& op, Form form, const Args& args) override;
    Args apply_custom(const Program& program, const CustomOp& op, const Args& args) override;
    eager::Evaluator& evaluator;
    bool strict = true;
  };
  struct Machines {
    eager::Evaluator evaluator;
    Guard guard{evaluator};
    autograd::Recorder recorder{guard};
  };

  Function setup;
  std::unique_ptr<Machines> machines;
  Environment setup_values;
  Environment values;  // of the program's function

 private:
  void run_setup_from(size_t first);

  std::map<Extent, Ref> dimensions_;
};

class Draft {
 public:
  // `foreign` evaluates foreign calls, and may be null if there are none.
  Draft(int calls, Target* foreign);

  int call_count() const { return static_cast<int>(calls_.size()); }
  Call& call(int index) { return calls_[index]; }
  Program& program() { return program_; }
  int node_count() const { return static_cast<int>(program_.function.body.nodes.size()); }

  // `arguments` has a value of each call's set-up.
  Ref add_parameter(const Args& arguments);
  // Gives the node's results, or nothing if it is refused. The node's `results` are filled in.
  std::optional<std::vector<Ref>> add(Node node);
  // Whether eager raises for the node in every call; if so it is added all the same.
  bool add_rejected(Node node);
  // For the values inside a branch, which nothing else may use.
  Ref new_value() { return program_.function.new_value(); }

  // Hides a value from later statements and from the outputs.
  void forget(Ref value) {
    if (info(value).exists) infos_[value.id] = {};
  }

  // Results that are mostly NaN or infinite hide bugs, and are refused unless this is set.
  bool allow_non_finite = false;

  int value_count() const { return static_cast<int>(infos_.size()); }
  const ValueInfo& info(Ref value) const;
  const Tensor& tensor(Ref value, int call = 0) const;
  // The value of an integer in each call.
  Extent integer(Ref value) const;
  const Arg& scalar(Ref value, int call) const { return calls_[call].values.at(value.id); }
  bool requires_grad(Ref value) const;
  // Whether every call could write to the tensor, with gradients on.
  bool is_writable(Ref value) const;

  // The program with these outputs. `other_steps` holds the steps that follow each call.
  Program finish(const Args& outputs, const std::vector<std::vector<Step>>& other_steps) &&;

 private:
  Args evaluate(const Node& node, Call& call);
  Args evaluate_foreign(const Node& node, Call& call);
  bool is_useful(const Args& results, const Call& call) const;
  std::optional<ValueInfo> describe(const Args& in_each_call) const;
  void define(Ref value, ValueInfo info, const Args& in_each_call);
  bool uses_only_existing(const Node& node) const;
  bool reads_unread_view(const Node& node) const;
  void rebuild();

  Program program_;
  Target* foreign_;
  std::vector<Call> calls_;
  std::vector<Ref> parameters_;
  bool has_written_ = false;
  std::deque<ValueInfo> infos_;
};

}  // namespace diverge::grammar
