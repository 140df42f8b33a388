// The options that `fuzz` and `gen` share.
#pragma once

#include "cmd/command.h"
#include "fuzz/targets.h"

namespace diverge::cmd {

std::vector<Option> generation_options();

GrammarOptions grammar_of(const Arguments& arguments, const TargetOptions& target);
// With a fresh seed unless one is given.
Stream stream_of(const Arguments& arguments);

}  // namespace diverge::cmd
