#include "engine/ir/text/lexer.h"

#include <charconv>
#include <limits>
#include <utility>

#include "engine/core/error.h"

namespace diverge::text {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }

std::string unquote(std::string_view quoted) {
  std::string text;
  for (size_t i = 1; i + 1 < quoted.size(); ++i) {
    const bool escaped = quoted[i] == '\\';
    if (escaped) ++i;
    text += escaped && quoted[i] == 'n' ? '\n' : quoted[i];
  }
  return text;
}

}  // namespace

Lexer::Lexer(std::string_view source, std::string origin, int line, int column)
    : rest_(source), origin_(std::move(origin)), line_(line), column_(column) {
  current_ = scan();
}

Token Lexer::peek_second() const { return Lexer(*this).scan(); }

Token Lexer::next() { return std::exchange(current_, scan()); }

bool Lexer::accept(std::string_view text) {
  if (!at(text)) return false;
  next();
  return true;
}

Token Lexer::expect(std::string_view text) {
  if (!at(text)) fail_expected(fmt::format("'{}'", text));
  return next();
}

Token Lexer::expect(TokenKind kind, std::string_view what) {
  if (current_.kind != kind) fail_expected(what);
  return next();
}

std::optional<Arg> Lexer::literal() {
  if (current_.kind == TokenKind::Number) return number(next());
  if (current_.kind == TokenKind::String) return Arg(unquote(next().text));
  if (accept("None")) return Arg();
  if (accept("True") || accept("true")) return Arg(true);
  if (accept("False") || accept("false")) return Arg(false);
  if (accept("nan")) return Arg(std::numeric_limits<double>::quiet_NaN());
  if (accept("inf")) return Arg(std::numeric_limits<double>::infinity());
  return std::nullopt;
}

int64_t Lexer::integer(std::string_view what) {
  if (current_.kind != TokenKind::Number || !number(current_).is<int64_t>()) fail_expected(what);
  return number(next()).integer();
}

void Lexer::fail(const Token& token, const std::string& message) const {
  throw BadInput("{}:{}:{}: {}", origin_, token.line, token.column, message);
}

void Lexer::fail_expected(std::string_view what) const {
  constexpr size_t kLongestQuote = 40;
  const std::string found = current_.kind == TokenKind::End ? "the end of the text"
                            : current_.kind == TokenKind::Newline
                                ? "the end of the line"
                                : fmt::format("'{}'", current_.text.substr(0, kLongestQuote));
  fail(current_, fmt::format("expected {}, but found {}", what, found));
}

void Lexer::skip_blanks() {
  while (!rest_.empty()) {
    size_t length = 0;
    if (rest_[0] == ' ' || rest_[0] == '\t' || rest_[0] == '\f') {
      length = 1;
    } else if (rest_.starts_with(kNoBreakSpace)) {
      length = kNoBreakSpace.size();
    } else if (rest_[0] == '#' || rest_.starts_with("```")) {  // a fence comes along when a program is pasted
      length = std::min(rest_.find_first_of("\r\n"), rest_.size());
    } else {
      return;
    }
    rest_.remove_prefix(length);
    ++column_;
  }
}

size_t Lexer::token_length(Token& token) const {
  const auto at_offset = [&](size_t i) { return i < rest_.size() ? rest_[i] : '\0'; };
  const char first = rest_[0];
  size_t end = 1;
  if (is_line_end(first)) {
    token.kind = TokenKind::Newline;
    return rest_.starts_with("\r\n") ? 2 : 1;
  }
  if (first == '"' || first == '\'') {
    token.kind = TokenKind::String;
    for (; at_offset(end) != first; ++end) {
      if (at_offset(end) == '\\') ++end;
      if (end >= rest_.size() || is_line_end(rest_[end])) fail(token, "this string is not closed");
      if (static_cast<unsigned char>(rest_[end]) < ' ') fail(token, "this string has a control character");
    }
    return end + 1;
  }
  token.kind = TokenKind::Symbol;
  if (rest_.starts_with("...")) return 3;
  if (rest_.starts_with("->")) return 2;
  if (std::string_view("()[]{},:=?!*").find(first) != std::string_view::npos) return 1;
  if (!is_letter(first) && !is_digit(first) && first != '-' && first != '+' && first != '.') {
    const auto byte = static_cast<unsigned char>(first);
    fail(token, byte > ' ' && byte < 0x7f
                    ? fmt::format("unexpected character '{}'", first)
                    : fmt::format("unexpected byte 0x{:02x}; only comments may be other than ASCII", byte));
  }
  token.kind = is_letter(first) ? TokenKind::Name : TokenKind::Number;
  const auto is_exponent_sign = [&](size_t i) {
    return token.kind == TokenKind::Number && (rest_[i] == '-' || rest_[i] == '+') &&
           (rest_[i - 1] | 0x20) == 'e';
  };
  while (end < rest_.size() &&
         (is_letter(rest_[end]) || is_digit(rest_[end]) || rest_[end] == '.' || is_exponent_sign(end)))
    ++end;
  return end;
}

Token Lexer::scan() {
  while (true) {
    skip_blanks();
    Token token{.line = line_, .column = column_};
    if (rest_.empty()) return token;
    token.text = rest_.substr(0, token_length(token));
    rest_.remove_prefix(token.text.size());
    column_ += static_cast<int>(token.text.size());
    if (token.text == "(" || token.text == "[") ++open_brackets_;
    if (token.text == ")" || token.text == "]") --open_brackets_;
    if (token.kind != TokenKind::Newline) return token;
    ++line_;
    column_ = 1;
    if (open_brackets_ <= 0) return token;
  }
}

Arg Lexer::number(const Token& token) const {
  std::string_view text = token.text;
  if (text.starts_with('+')) text.remove_prefix(1);
  const char* end = text.data() + text.size();
  std::from_chars_result result{};
  Arg value;
  if (text.find_first_not_of("-0123456789") == std::string_view::npos) {
    int64_t integer = 0;
    result = std::from_chars(text.data(), end, integer);
    value = integer;
  } else {
    double real = 0;
    result = std::from_chars(text.data(), end, real);
    value = real;
  }
  if (result.ec == std::errc::result_out_of_range) fail(token, "this number does not fit in 64 bits");
  if (result.ec != std::errc() || result.ptr != end)
    fail(token, fmt::format("'{}' is not a number", token.text.substr(0, 40)));
  return value;
}

std::string decode(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::string(bytes.substr(3));
  const bool little_endian = bytes.starts_with("\xFF\xFE");
  if (!little_endian && !bytes.starts_with("\xFE\xFF")) return std::string(bytes);
  // Surrogate pairs are encoded one half at a time, which is enough for comments.
  std::string text;
  for (size_t i = 2; i + 1 < bytes.size(); i += 2) {
    const unsigned unit = static_cast<unsigned char>(bytes[i + (little_endian ? 1 : 0)]) << 8U |
                          static_cast<unsigned char>(bytes[i + (little_endian ? 0 : 1)]);
    if (unit >= 0x800) text += static_cast<char>(0xE0 | unit >> 12U);
    if (unit >= 0x80) text += static_cast<char>((unit >= 0x800 ? 0x80 : 0xC0) | ((unit >> 6U) & 0x3FU));
    text += static_cast<char>(unit >= 0x80 ? 0x80 | (unit & 0x3FU) : unit);
  }
  return text;
}

}  // namespace diverge::text
