// Turns any bytes into text that means nothing to the format that it is written into. Every result is valid
// UTF-8: malformed bytes, and control characters other than tab and newline, become U+FFFD.
#pragma once

#include <string>
#include <string_view>

namespace diverge::reports {

// For HTML and XML, in an element or in a quoted attribute.
std::string escape_markup(std::string_view text);

// For Markdown, within one line or table cell.
std::string escape_markdown(std::string_view text);

// A Markdown code block, with a fence that the text cannot close. Without a final newline.
std::string fenced(std::string_view text, std::string_view language);

// For the rest of a line after `#` or `//`.
std::string escape_comment(std::string_view text);

// A quoted C++ string literal. Unlike the others, this keeps every byte.
std::string cpp_literal(std::string_view text);

// The letters and digits of `text`, with one underscore for each run of anything else.
std::string identifier_part(std::string_view text);

}  // namespace diverge::reports
