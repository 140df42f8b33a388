// Holds a program's custom ops to their declarations, in an eager run. The rules are in
// python/diverge/schema_oracle.py.
#pragma once

#include <optional>

#include "engine/ir/program.h"
#include "oracles/trace.h"

namespace diverge {

class Runtime;

// The first violation, as a Schema failure. Costs nothing for a program that defines no op.
std::optional<Failure> check_schemas(Runtime& runtime, const Program& program);

}  // namespace diverge
