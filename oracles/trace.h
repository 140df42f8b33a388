// What one side, eager or compiled, was seen to do in each step of a program. Both targets record the
// same things under the same names, so one judge serves both, and can also compare one with the other.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/core/tensor.h"

namespace diverge {

enum class Role : uint8_t {
  Output,
  Input,
  Gradient,
  State,  // what a variable or an attribute holds afterwards; unlike an input, it may have any layout
  Mode,   // a setting of the whole process or thread, such as autocast
};

// One value after a step. A call or write step observes its call's outputs ("out0"), tensor arguments ("in1")
// and the bases of arguments that are views ("in1.base"). A backward step observes a gradient for each
// `requires_grad` of the set-up ("grad0"), with zeros for an absent one. The second component of a wrapper
// subclass follows the first, with ".b" added to its name.
struct Observation {
  std::string name;
  Role role = Role::Output;
  Value value;       // a tensor is a contiguous snapshot
  Sizes strides;     // the tensor's own
  int storage = -1;  // tensors of one step that share memory have one number; -1 without elements
  bool requires_grad = false;
  int64_t offset = 0;               // into that storage, in elements
  std::optional<std::string> text;  // in place of `value`, for what is neither a tensor nor a number
};

enum class FailureKind : uint8_t {
  Raised,
  DataDependent,  // a library op needed the value of an unbacked symbol
  Limitation,     // the compiler declined in a way that it documents, or fell back to eager
  Schema,         // a custom op broke its declaration
  Crash,
  Hang,
};

struct Failure {
  FailureKind kind = FailureKind::Raised;
  std::string type;     // the innermost exception's class, or the signal's name
  std::string message;  // its text; for Schema, with the corrected schema
  std::string frame;    // where it was raised: "file.py:function" inside PyTorch, or the engine's pass
  std::string log;      // traceback and standard error, for reports
  // What excuses are matched against, if there is more than the message: a line for each fact that was seen,
  // such as "class Unsupported", and then the text of every exception in the chain.
  std::string evidence;
};

struct StepTrace {
  std::optional<Failure> failure;
  std::vector<Observation> observations;
};

// A step that failed may still have observed the modes that it left.
// An entry for each step, cut short after a crash or a hang. A step that refers to a failed call is empty.
using Trace = std::vector<StepTrace>;

}  // namespace diverge
