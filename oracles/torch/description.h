// A program as worker/program.py loads it: its Python module, its compile options and its steps.
#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "engine/ir/program.h"

namespace diverge {

// Throws BadInput as the printer does.
nlohmann::json describe_program(const Program& program, const std::string& backend,
                                const std::string& device);

}  // namespace diverge
