// Makes a program one for a compile path: with the options that only the path has, and without the steps that
// it cannot take.
#pragma once

#include "engine/core/rng.h"
#include "engine/ir/program.h"

namespace diverge {

// False if the path is sure or likely to decline the program, so that another is a better use of the time.
bool suits_path(const Program& program, const std::string& path);

// Whether a program that was made for the default path would be as good a test there.
bool can_move_to(const Program& program, const std::string& path);

// Whether only some runs take the path.
bool has_to_be_mixed_in(const std::string& path);

// For the path that the program names.
void fit_to_path(Program& program, const std::string& device, Rng& rng);

}  // namespace diverge
