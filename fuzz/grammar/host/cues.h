// Words that a change of the compiler shares with the rules for host code, such as "hook" or "hasattr". Each
// is one part of a name, in lower case and in the singular.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace diverge::grammar {

// Those in the text that few rules have.
std::vector<std::string> cues_in(std::string_view text);

// Whether Python code calls something with the cue in its name.
bool has_cue(std::string_view code, const std::string& cue);

// The focuses whose rules have it.
const std::set<std::string>& focuses_with(const std::string& cue);

}  // namespace diverge::grammar
