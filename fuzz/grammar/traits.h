// What a program is made of, as a set: its ops with the kinds of their arguments, which op feeds which, its
// kinds of input, its steps and its options. A minimized program's traits are the recipe of its bug.
#pragma once

#include "engine/ir/program.h"

namespace diverge::grammar {

// Hashes, sorted and without repeats.
std::vector<uint64_t> traits_of(const Program& program);

}  // namespace diverge::grammar
