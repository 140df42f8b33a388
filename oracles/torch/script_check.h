// The verdict on a user's script, from the steps that python/diverge/scripts/reporter.py sends.
#pragma once

#include <string>

#include "oracles/torch/runtime.h"
#include "oracles/torch/scripts/peer.h"
#include "oracles/torch/scripts/report.h"

namespace diverge {

// A script may compile a whole model, which a generated program never does.
inline constexpr Limits kScriptLimits{.cpu_seconds = 300};

// What python/diverge/scripts/intercept.py runs a script by.
nlohmann::json script_request(const ScriptCommand& command, const std::string& backend);

// As ScriptRunner::check.
ScriptReport check_script(Runtime& runtime, const ScriptCommand& command, const CheckOptions& options);

// The same for the calls that a process of the user's own makes. `python` is its interpreter.
ScriptReport check_calls(Peer& peer, const std::string& python, const CheckOptions& options);

}  // namespace diverge
