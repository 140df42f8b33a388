// The verdict on a user's script, from the steps that worker/scripts/check.py sends.
#pragma once

#include <string>

#include "oracles/verdict.h"

namespace diverge {

class Runtime;

// As ScriptRunner::check.
Verdict check_script(Runtime& runtime, const std::string& path);

}  // namespace diverge
