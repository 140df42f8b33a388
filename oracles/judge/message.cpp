#include <cctype>

#include "engine/core/text.h"
#include "oracles/judge/judge.h"

namespace diverge {
namespace {

constexpr size_t kLongestSymptom = 100;

bool is_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.' || c == '/';
}

// A word that differs between two occurrences of one bug: a number, a generated name, a dtype or a path.
bool is_incidental(std::string_view word) {
  while (word.ends_with('.')) word.remove_suffix(1);
  for (std::string_view type : {"Bool", "Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double",
                                "ComplexFloat", "ComplexDouble"}) {
    if (word == type) return true;
  }
  return word.find_first_of("0123456789/") != std::string_view::npos || parse_dtype(word).has_value();
}

// The end of the bracket that opens at `start`.
size_t skip_brackets(std::string_view line, size_t start) {
  int depth = 0;
  for (size_t i = start; i < line.size(); ++i) {
    if (line[i] == '(' || line[i] == '[' || line[i] == '{') ++depth;
    if ((line[i] == ')' || line[i] == ']' || line[i] == '}') && --depth == 0) return i + 1;
  }
  return line.size();
}

// Placeholders that only operators separate become one, so that "u0 + 3*s1 < 2" and "u4 >= 0" read alike.
void append_placeholder(std::string& text) {
  const size_t last = text.find_last_not_of(" +-*%<>=!,&|~:");
  if (last != std::string::npos && text[last] == '#') {
    text.resize(last + 1);
    return;
  }
  if (text.ends_with('-')) text.pop_back();
  text += '#';
}

std::string normalize_line(std::string_view line) {
  std::string text;
  for (size_t i = 0; i < line.size() && text.size() < kLongestSymptom;) {
    // Any op without a derivative fails so, and for one reason: its backward is traced ahead of time.
    if (text.ends_with("derivative for ")) return text + '#';
    size_t end = i;
    while (end < line.size() && is_word(line[end])) ++end;
    const bool opens = end < line.size() && (line[end] == '(' || line[end] == '[' || line[end] == '{');
    if (opens) {  // a call such as Eq(u0, 1) or Size([2, 3]), or a bare bracket
      end = skip_brackets(line, end);
      append_placeholder(text);
    } else if (end == i) {
      if (line[i] != ' ' || (!text.empty() && text.back() != ' ')) text += line[i];
      ++end;
    } else if (is_incidental(line.substr(i, end - i))) {
      append_placeholder(text);
    } else {
      text += line.substr(i, end - i);
    }
    i = end;
  }
  while (text.ends_with(' ')) text.pop_back();
  return text;
}

}  // namespace

std::string normalize_message(std::string_view message) {
  for (const std::string& line : split(message, '\n')) {
    std::string text = normalize_line(line);
    if (!text.empty()) return text;
  }
  return "";
}

}  // namespace diverge
