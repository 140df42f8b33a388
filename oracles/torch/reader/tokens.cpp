#include "oracles/torch/reader/tokens.h"

#include <array>
#include <cctype>
#include <charconv>

#include "engine/core/text.h"
#include "oracles/torch/reader/syntax_tree.h"

namespace diverge::python {
namespace {

constexpr std::array<std::string_view, 21> kLongSymbols = {"...", "**=", "//=", "<<=", ">>=", "**", "//",
                                                           "<<",  ">>",  "==",  "!=",  "<=",  ">=", "+=",
                                                           "-=",  "*=",  "/=",  "%=",  "|=",  "&=", "^="};

bool is_digit(char c) { return std::isdigit(static_cast<unsigned char>(c)) != 0; }
bool is_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

Arg number(const std::string& text, int line) {
  int64_t integer = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), integer);
  if (end == text.data() + text.size() && error == std::errc()) return integer;
  char* rest = nullptr;
  const double real = std::strtod(text.c_str(), &rest);
  if (*rest != '\0' || text.find_first_of(".e") == std::string::npos)
    throw Unreadable("the number " + text, line);
  return real;
}

// Takes one word off the front.
Word take(std::string_view& rest, int line) {
  const auto cut = [&](size_t length) {
    std::string text(rest.substr(0, length));
    rest.remove_prefix(text.size());
    return text;
  };
  if (rest[0] == '"' || rest[0] == '\'') {
    const size_t end = rest.find(rest[0], 1);
    if (end == std::string_view::npos) throw Unreadable("this string", line);
    return {"", line, cut(end + 1).substr(1, end - 1)};
  }
  size_t end = 1;
  if (is_digit(rest[0])) {
    while (end < rest.size() && (is_word(rest[end]) || rest[end] == '.' ||
                                 (rest[end - 1] == 'e' && (rest[end] == '-' || rest[end] == '+'))))
      ++end;
    return {"", line, number(cut(end), line)};
  }
  if (!is_word(rest[0])) {
    for (const std::string_view symbol : kLongSymbols) {
      if (rest.starts_with(symbol)) return {cut(symbol.size()), line};
    }
    return {cut(1), line};
  }
  while (end < rest.size() && is_word(rest[end])) ++end;
  std::string text = cut(end);
  if (rest.starts_with('"') || rest.starts_with('\'')) throw Unreadable("a formatted string or bytes", line);
  if (text == "True" || text == "False") return {"", line, Arg(text == "True")};
  return text == "None" ? Word{"", line, Arg()} : Word{std::move(text), line};
}

}  // namespace

std::vector<Word> words_of(std::string_view text) {
  std::vector<Word> words;
  std::vector<size_t> indents = {0};
  int line = 0;
  for (const std::string& whole : split(text, '\n')) {
    ++line;
    const size_t indent = whole.find_first_not_of(' ');
    if (indent == std::string::npos) continue;
    if (indent > indents.back()) {
      indents.push_back(indent);
      words.push_back({std::string(kIndent), line});
    }
    for (; indent < indents.back(); indents.pop_back()) words.push_back({std::string(kDedent), line});
    for (std::string_view rest = whole; rest.find_first_not_of(' ') != std::string_view::npos;) {
      rest.remove_prefix(rest.find_first_not_of(' '));
      words.push_back(take(rest, line));
    }
    words.push_back({std::string(kLineEnd), line});
  }
  words.insert(words.end(), indents.size(), {std::string(kDedent), line});
  return words;
}

}  // namespace diverge::python
