#include "reports/escape.h"

#include <fmt/core.h>
#include <utf8cpp/utf8.h>

#include <algorithm>

namespace diverge::reports {
namespace {

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

// Whether XML allows the character, and a terminal or a browser would show it rather than obey it.
bool is_harmless(char32_t code) {
  const bool control = (code < 0x20 && code != '\t' && code != '\n') || (code >= 0x7F && code < 0xA0);
  const bool reorders_text = (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return !control && !reorders_text && code != 0xFFFE && code != 0xFFFF;
}

std::string printable(std::string_view text) {
  const std::u32string characters = utf8::utf8to32(utf8::replace_invalid(std::string(text)));
  std::u32string kept;
  for (size_t i = 0; i < characters.size(); ++i) {
    if (characters.compare(i, 2, U"\r\n") != 0)
      kept += is_harmless(characters[i]) ? characters[i] : U'\uFFFD';
  }
  return utf8::utf32to8(kept);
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
