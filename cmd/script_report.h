// How the result of a check looks, on the command line and in Python.
#pragma once

#include "cmd/console.h"
#include "oracles/torch/scripts/report.h"

namespace diverge::cmd {

Json json_of(const ScriptReport& report);

// The verdict on one line; then, `in_full`, the place of a divergence or the evidence for any other.
std::string report_text(const ScriptReport& report, bool in_full);

}  // namespace diverge::cmd
