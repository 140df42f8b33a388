#include "reports/escape.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace diverge::reports {
namespace {

constexpr std::string_view kReplacement = "\xEF\xBF\xBD";

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Whether XML allows the character, and a terminal or a browser would show it rather than obey it.
bool is_harmless(char32_t code) {
  const bool control = (code < 0x20 && code != '\t' && code != '\n') || (code >= 0x7F && code < 0xA0);
  const bool reorders_text = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  return !control && !reorders_text && !surrogate && code != 0xFFFE && code != 0xFFFF && code <= 0x10FFFF;
}

// The length in bytes of the character that `text` starts with; 0 if it is malformed or not harmless.
size_t harmless_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return is_harmless(lead) ? 1 : 0;
  const size_t length = lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : 2;
  if (lead < 0xC0 || lead >= 0xF8 || text.size() < length) return 0;
  char32_t code = lead & (0x7F >> length);
  for (const char c : text.substr(1, length - 1)) {
    if ((c & 0xC0) != 0x80) return 0;
    code = (code << 6) | (c & 0x3F);
  }
  constexpr std::array<char32_t, 5> kSmallestOfLength = {0, 0, 0x80, 0x800, 0x10000};
  return code >= kSmallestOfLength[length] && is_harmless(code) ? length : 0;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    if (text.starts_with("\r\n")) text.remove_prefix(1);
    const size_t length = harmless_length(text);
    result += length == 0 ? kReplacement : text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string one_line(std::string_view text) {
  std::string result = printable(text);
  std::replace(result.begin(), result.end(), '\n', ' ');
  return result;
}

}  // namespace

std::string escape_markup(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      case '\'': result += "&#39;"; break;
      default: result += c;
    }
  }
  return result;
}

std::string escape_markdown(std::string_view text) {
  constexpr std::string_view kInlineMarks = "\\`*_[]<>&|~$#!@";
  std::string result;
  for (const char c : one_line(text)) {
    if (kInlineMarks.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

std::string fenced(std::string_view text, std::string_view language) {
  std::string body = printable(text);
  if (!body.ends_with('\n')) body += '\n';
  size_t longest_run = 0;
  size_t run = 0;
  for (const char c : body) {
    run = c == '`' ? run + 1 : 0;
    longest_run = std::max(longest_run, run);
  }
  const std::string fence(std::max<size_t>(3, longest_run + 1), '`');
  return fmt::format("{0}{1}\n{2}{0}", fence, language, body);
}

std::string escape_comment(std::string_view text) {
  std::string result = one_line(text);
  // In C++ a final backslash, even before blanks, joins the next line to the comment.
  result.erase(result.find_last_not_of("\\ \t") + 1);
  // Python takes "coding: NAME" in an early comment for the file's encoding.
  for (size_t at = 0; (at = result.find("coding", at)) != std::string::npos;) {
    at += std::string_view("coding").size();
    if (result[at] == ':' || result[at] == '=') result.insert(at, " ");
  }
  return result;
}

std::string cpp_literal(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    // Two question marks would start a trigraph.
    if (c == '"' || c == '\\' || (c == '?' && result.back() == '?')) {
      result += {'\\', c};
    } else if (c == '\n') {
      result += "\\n";
    } else if (c < ' ' || c > '~') {
      result += fmt::format("\\{:03o}", static_cast<unsigned char>(c));
    } else {
      result += c;
    }
  }
  return result + '"';
}

std::string identifier_part(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (is_alphanumeric(c)) {
      result += c;
    } else if (!result.empty() && !result.ends_with('_')) {
      result += '_';
    }
  }
  if (result.ends_with('_')) result.pop_back();
  return result;
}

}  // namespace diverge::reports
