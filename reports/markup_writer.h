// Builds HTML, SVG or XML. Markup can only come from a literal format string, and every argument is escaped,
// so text from a corpus cannot become markup by an oversight.
#pragma once

#include <fmt/core.h>

#include <string>
#include <type_traits>

#include "engine/core/code_writer.h"
#include "reports/escape.h"

namespace diverge::reports {

class MarkupWriter {
 public:
  template <class... Values>
  void line(fmt::format_string<const Values&...> markup, const Values&... values) {
    write(markup, escaped(values)...);
  }

  // For the report's own style sheet and script.
  void verbatim(const char* text) { out_.line(text); }

  const std::string& text() const { return out_.text(); }

 private:
  template <class Value>
  static auto escaped(const Value& value) {
    if constexpr (std::is_arithmetic_v<Value>) {
      return value;
    } else {
      return escape_markup(value);
    }
  }

  template <class... Values>
  void write(fmt::string_view markup, const Values&... values) {
    out_.line(fmt::vformat(markup, fmt::make_format_args(values...)));
  }

  CodeWriter out_;
};

}  // namespace diverge::reports
