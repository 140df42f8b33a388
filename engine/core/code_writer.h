// Builds indented source text. Every printer of generated code writes through one of these.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace diverge {

class CodeWriter {
 public:
  explicit CodeWriter(int indent_width = 2) : indent_width_(indent_width) {}

  // Writes `text` as it is, on a line of its own.
  void line(std::string_view text = "") {
    if (!text.empty()) text_.append(static_cast<size_t>(depth_) * indent_width_, ' ').append(text);
    text_ += '\n';
  }

  template <class First, class... Rest>
  void line(fmt::format_string<const First&, const Rest&...> format, const First& first,
            const Rest&... rest) {
    line(fmt::vformat(format, fmt::make_format_args(first, rest...)));
  }

  void indent() { ++depth_; }
  void dedent() { --depth_; }

  // Writes `opening`, then what `body` writes one level deeper, then `closing` unless that is empty.
  template <class Body>
  void block(std::string_view opening, Body&& body, std::string_view closing = "") {
    line(opening);
    indent();
    body();
    dedent();
    if (!closing.empty()) line(closing);
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_;
  int indent_width_;
  int depth_ = 0;
};

}  // namespace diverge
