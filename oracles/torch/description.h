// A program as python/diverge/program.py loads it: its module, the statements that compile it, and its
// settings.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "engine/ir/program.h"

namespace diverge {

// Throws BadInput as the printer does.
nlohmann::json describe_program(const Program& program, const std::string& backend,
                                const std::string& device);

}  // namespace diverge
