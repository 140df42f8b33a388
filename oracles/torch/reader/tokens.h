// Python text as words, with marks for where its lines and blocks begin and end.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/ir/arg.h"

namespace diverge::python {

// No Python has these.
inline constexpr std::string_view kLineEnd = "the end of the line";
inline constexpr std::string_view kIndent = "an indented block";
inline constexpr std::string_view kDedent = "the end of the block";

struct Word {
  std::string text;  // empty for a literal
  int line = 0;
  std::optional<Arg> literal;
};

// Ends with one more kDedent than it has kIndents. Throws Unreadable.
std::vector<Word> words_of(std::string_view text);

}  // namespace diverge::python
