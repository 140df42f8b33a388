// The backend with no compile latency. It interprets a kernel's body one operation at a time, over a tile of
// points, and checks every address: one that is out of bounds is an InternalError.
#pragma once

#include "engine/compile/backend.h"

namespace diverge::backends::vm {

std::unique_ptr<compile::Backend> make_backend();

}  // namespace diverge::backends::vm
