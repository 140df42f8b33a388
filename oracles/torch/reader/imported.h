// The program for what python/diverge/importing/host.py has found in a script.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/ir/program.h"

namespace diverge {

// Throws BadInput, which names the user's construct and line.
Program read_imported(const nlohmann::json& found, Cotangent cotangent);

}  // namespace diverge
