// Tokens of the .dvg format and of schemas, and the literals that both share.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/ir/arg.h"

namespace diverge::text {

enum class TokenKind : uint8_t { Name, Number, String, Symbol, Newline, End };

struct Token {
  TokenKind kind = TokenKind::End;
  std::string_view text;  // a name may contain dots; a string includes its quotes
  int line = 1;
  int column = 1;
};

// Line ends count as tokens only outside parentheses and square brackets. Every error is a BadInput.
class Lexer {
 public:
  // `origin` starts every message. `line` and `column` are the position of the first character.
  Lexer(std::string_view source, std::string origin, int line = 1, int column = 1);

  const Token& peek() const { return current_; }
  // The token after peek().
  Token peek_second() const;
  Token next();

  bool at(std::string_view text) const { return current_.kind != TokenKind::String && current_.text == text; }
  // Consumes the next token if it is `text`.
  bool accept(std::string_view text);
  Token expect(std::string_view text);
  Token expect(TokenKind kind, std::string_view what);

  // Consumes a number, a string, None, True, False, nan or inf, if one is next.
  std::optional<Arg> literal();
  int64_t integer(std::string_view what);

  const std::string& origin() const { return origin_; }
  [[noreturn]] void fail(const Token& token, const std::string& message) const;
  [[noreturn]] void fail_expected(std::string_view what) const;

 private:
  void skip_blanks();
  Token scan();
  size_t token_length(Token& token) const;
  Arg number(const Token& token) const;

  std::string_view rest_;
  std::string origin_;
  int line_;
  int column_;
  int open_brackets_ = 0;
  Token current_;
};

// The file's text as UTF-8 without a byte-order mark; editors on Windows also save UTF-16.
std::string decode(std::string_view bytes);

}  // namespace diverge::text
