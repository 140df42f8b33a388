// JSON for output only. It keeps the library's header out of all but one of the commands' files.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace diverge::cmd {

class Json {
 public:
  using Members = std::vector<std::pair<std::string, Json>>;

  Json() = default;  // null
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(int value) : text_(std::to_string(value)) {}
  Json(int64_t value) : text_(std::to_string(value)) {}
  Json(uint64_t value) : text_(std::to_string(value)) {}
  Json(double value);
  // Bytes that are not UTF-8 are replaced.
  Json(std::string_view value);
  Json(const std::string& value) : Json(std::string_view(value)) {}
  Json(const char* value) : Json(std::string_view(value)) {}

  static Json object(const Members& members);
  static Json array(const std::vector<Json>& items);

  const std::string& text() const { return text_; }

 private:
  std::string text_ = "null";
};

}  // namespace diverge::cmd
