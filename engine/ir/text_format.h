// The .dvg text of a program. Printing is canonical: equal programs print alike, whatever their values
// were called, and parsing what was printed gives the same program.
#pragma once

#include <string>
#include <string_view>

#include "engine/ir/program.h"

namespace diverge {

// A program without host code is printed as version 1, which every release reads.
inline constexpr int kFormatVersion = 2;

// Throws BadInput, with a message that starts with "FILE:LINE:COLUMN: ".
Program parse_program(std::string_view text, std::string_view file = "<program>");
Program read_program(const std::string& path);

std::string to_text(const Program& program);

}  // namespace diverge
