// The verdict on a user's script, from the steps that python/diverge/scripts/check.py sends.
#pragma once

#include <string>

#include "oracles/torch/runtime.h"
#include "oracles/verdict.h"

namespace diverge {

// A script may compile a whole model, which a generated program never does.
inline constexpr Limits kScriptLimits{.cpu_seconds = 300};

// As ScriptRunner::check.
Verdict check_script(Runtime& runtime, const std::string& path, const std::string& backend);

}  // namespace diverge
