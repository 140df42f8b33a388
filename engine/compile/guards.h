// What a call must satisfy for a compiled graph to serve it.
#pragma once

#include "engine/compile/capture/memory.h"
#include "engine/compile/signature.h"

namespace diverge::compile {

struct GeometryGuard {
  int slot = 0;
  Geometry geometry;  // a size that is an unbacked symbol binds it
};

struct LiteralGuard {
  int argument = 0;
  Arg value;
};

// The conditions on the symbols are the shape environment's.
struct Guards {
  Signature signature;
  std::vector<LiteralGuard> literals;
  std::vector<GeometryGuard> geometries;
};

enum class GuardOutcome : uint8_t { Pass, Signature, Literal, Condition, Geometry };

// If the call passes, `bindings` has every symbol that the arguments determine.
GuardOutcome test_guards(const Guards& guards, const ShapeEnv& env, const CallInputs& inputs,
                         symbolic::Bindings& bindings);

// Throws Declined unless `bindings` bear out all that the trace presumed of unbacked sizes. Call it on
// finding that the program is invalid: that may follow from a false presumption.
void decline_if_presumed(const ShapeEnv& env, const symbolic::Bindings& bindings);

// A line for each guard.
std::string to_string(const Guards& guards, const ShapeEnv& env);

// None or a Python scalar, as a literal.
Arg literal_of(const Value& value);

}  // namespace diverge::compile
