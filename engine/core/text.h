// Small helpers for messages and printers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace diverge {

std::string join(const std::vector<std::string>& parts, std::string_view separator = ", ");
std::vector<std::string> split(std::string_view text, char separator);

// In upper or lower case. `suffix` is in lower case.
bool has_suffix(std::string_view path, std::string_view suffix);

// The shortest text that reads back as the same double, always with a '.' or an exponent; or nan, inf, -inf.
std::string float_text(double value);

// "; did you mean 'x'?" for the candidate nearest to `typo`, or nothing if none is near.
std::string suggestion(std::string_view typo, const std::vector<std::string>& candidates);

}  // namespace diverge
