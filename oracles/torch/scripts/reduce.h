// Shrinks a script as source, for what no program can express.
#pragma once

#include "oracles/torch/runtime.h"
#include "oracles/torch/scripts/report.h"

namespace diverge {

// The result diverges as the script does. It also keeps the script's own complaint, and makes no new one when
// nothing is compiled. Throws BadInput if the script does not diverge twice alike.
ReducedSource reduce_source(Runtime& runtime, ScriptCommand command, const SourceOptions& options);

}  // namespace diverge
