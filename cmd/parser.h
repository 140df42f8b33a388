// Reads the command line by the commands' declarations.
#pragma once

#include "cmd/command.h"

namespace diverge::cmd {

struct Invocation {
  Command command;
  Arguments arguments;
};

// Nothing if help or the version was asked for, and has been printed. Throws BadInput.
std::optional<Invocation> parse_command_line(const std::vector<std::string>& words,
                                             const std::string& version);

}  // namespace diverge::cmd
