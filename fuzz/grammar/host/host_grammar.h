// Host code and large tensors, for a target that runs Python.
#pragma once

#include "fuzz/grammar/generator.h"

namespace diverge {

// `target` must outlive it.
HostGrammar host_grammar(Target& target);

}  // namespace diverge
