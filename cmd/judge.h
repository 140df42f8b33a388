// The judge for `diverge.check` and `pytest --diverge`. python/diverge/scripts/session.py starts it with a
// socket as its standard input. People have no use for it, so the help does not list it.
#pragma once

#include "cmd/command.h"

namespace diverge::cmd {

Command judge_command();

}  // namespace diverge::cmd
