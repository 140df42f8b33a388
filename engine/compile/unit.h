// One compiled specialization of a function, short of its kernels. This is what the disk cache holds.
#pragma once

#include "engine/compile/guards.h"

namespace diverge::compile {

// Where an input of the forward graph comes from.
struct Feed {
  enum class Kind : uint8_t {
    Tensor,   // the slot `index`
    Storage,  // the whole storage of that slot, as a 1-d tensor
    Float,    // the argument `index`, as a 0-d tensor
  };
  Kind kind = Kind::Tensor;
  int index = 0;
  Exprs strides;
};

// A tensor that is made outside the graph, as a view of some storage.
struct View {
  enum class Home : uint8_t {
    Slot,    // the storage of the slot `index`
    Result,  // the graph's output `index`
    Zero,    // none: a zero tensor
  };
  Home home = Home::Result;
  int index = 0;
  DType dtype = DType::Float32;
  Geometry geometry;
};

struct Output {
  enum class Kind : uint8_t { Literal, Int, Bool, Float, Tensor };
  Kind kind = Kind::Literal;
  Arg literal;
  Expr integer;
  std::vector<View> components;  // two for a pair; a Float is a 0-d tensor
  bool requires_grad = false;
};

// After the graph has run, its output `result` is copied into an input.
struct WriteBack {
  int result = 0;
  View destination;
};

// Tracing the backward failed. As in eager mode, that shows only if the backward is run.
struct DeferredFailure {
  enum class Kind : uint8_t { None, Invalid, Unsupported, Declined, DataDependent, BranchOnData };
  Kind kind = Kind::None;
  std::string message;
};

// How the graphs' inputs and outputs relate to the function's.
struct Interface {
  std::vector<Feed> feeds;
  std::vector<Output> outputs;
  std::vector<WriteBack> write_backs;
  int results = 0;  // the forward's outputs beyond these are saved for the backward

  // The backward takes a cotangent for each output that requires grad, and gives these; see CallResult.
  std::vector<Output> gradients;
  DeferredFailure backward_failure;
};

enum class Direction : uint8_t { Forward, Backward };

struct Unit {
  Guards guards;
  ShapeEnv env;
  ShapeEnv
      forward_env;  // as it was before the backward was traced, whose checks are no business of the forward
  Interface interface;
  Graph forward;
  Graph backward;

  const ShapeEnv& env_of(Direction direction) const {
    return direction == Direction::Forward ? forward_env : env;
  }
};

// The bytes are good for this build only.
std::string serialize(const Unit& unit);
// Throws InternalError if the bytes end early.
Unit deserialize(std::string_view bytes);

}  // namespace diverge::compile
