#include "corpus/records.h"

#include <array>
#include <chrono>
#include <ctime>

#include "engine/core/text.h"

namespace diverge {
namespace {

constexpr std::array<std::string_view, 5> kStates = {"new", "known", "ignored", "fixed", "regressed"};

}  // namespace

Timestamp current_time() {
  const auto since_epoch = std::chrono::system_clock::now().time_since_epoch();
  return std::chrono::duration_cast<std::chrono::microseconds>(since_epoch).count();
}

std::string time_text(Timestamp time) {
  const std::time_t seconds = time / 1'000'000;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  return fmt::format("{:04}-{:02}-{:02} {:02}:{:02} UTC", parts.tm_year + 1900, parts.tm_mon + 1,
                     parts.tm_mday, parts.tm_hour, parts.tm_min);
}

std::vector<std::string> state_names() { return {kStates.begin(), kStates.end()}; }

std::string_view name(State state) { return kStates.at(static_cast<int>(state)); }

State parse_state(std::string_view text) {
  for (size_t i = 0; i < kStates.size(); ++i) {
    if (kStates[i] == text) return static_cast<State>(i);
  }
  const std::vector<std::string> names = state_names();
  throw BadInput("unknown state '{}' (one of {}){}", text, join(names), suggestion(text, names));
}

}  // namespace diverge
