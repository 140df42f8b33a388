// Makes a program one for a compile path: with the options that only the path has, and without the steps that
// it cannot take.
#pragma once

#include "engine/core/rng.h"
#include "engine/ir/program.h"

namespace diverge {

// False if the path is sure or likely to decline the program, so that another is a better use of the time.
bool suits_path(const Program& program, const std::string& path);

// Whether a run that names no backend may use this one.
bool is_mixed_in(const std::string& path, bool has_triton);

// For the path that the program names.
void fit_to_path(Program& program, const std::string& device, Rng& rng);

}  // namespace diverge
