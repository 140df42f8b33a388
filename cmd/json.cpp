#include "cmd/json.h"

#include <nlohmann/json.hpp>

#include "engine/core/text.h"

namespace diverge::cmd {

Json::Json(double value) : text_(nlohmann::json(value).dump()) {}

// As ASCII, which reads the same in every locale.
Json::Json(std::string_view value)
    : text_(nlohmann::json(value).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)) {}

Json Json::object(const Members& members) {
  std::vector<std::string> parts;
  for (const auto& [key, value] : members) parts.push_back(Json(key).text_ + ": " + value.text_);
  Json result;
  result.text_ = "{" + join(parts) + "}";
  return result;
}

Json Json::array(const std::vector<Json>& items) {
  std::vector<std::string> parts;
  for (const Json& item : items) parts.push_back(item.text_);
  Json result;
  result.text_ = "[" + join(parts) + "]";
  return result;
}

}  // namespace diverge::cmd
