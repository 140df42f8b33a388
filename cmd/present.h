// How findings and verdicts look, the same in every command.
#pragma once

#include "cmd/command.h"
#include "cmd/console.h"
#include "corpus/records.h"

namespace diverge::cmd {

Json json_of(const Finding& finding);
Json json_of(const Verdict& verdict);
// true, false or null
Json text_or_null(std::string_view text);
Json json_of(Standing standing);
Json json_of(const Build& build);

// "torch 2.14.1", with the device and the build's identity where they add something.
std::string build_text(const Build& build);
// "wrong-value: out0 differs", "agree", "inconclusive: ties"
std::string verdict_text(const Verdict& verdict);
// The title, after "[unconfirmed]" or "[flaky 2/5]" where that applies.
std::string headline(const Finding& finding);

void print_findings(const std::vector<Finding>& findings);

// `words`, then the user's own choice of corpus and target, as a command to suggest.
std::string follow_up(std::vector<std::string> words, const Arguments& arguments, bool with_target);

// Writes what a command has made to --output, or without one to standard output.
void deliver(const Arguments& arguments, const std::string& text);

}  // namespace diverge::cmd
