#include "oracles/verdict.h"

#include <array>

namespace diverge {
namespace {

constexpr std::array<std::string_view, 4> kOutcomes = {"agree", "diverge", "inconclusive", "invalid"};
constexpr std::array<std::string_view, 11> kKinds = {
    "wrong-value",   "wrong-grad",       "wrong-mutation", "wrong-metadata", "crash",          "hang",
    "compile-error", "schema-violation", "missing-error",  "data-dependent", "not-implemented"};

}  // namespace

std::string_view name(Outcome outcome) { return kOutcomes.at(static_cast<int>(outcome)); }
std::string_view name(Kind kind) { return kKinds.at(static_cast<int>(kind)); }

std::optional<Kind> parse_kind(std::string_view text) {
  for (size_t i = 0; i < kKinds.size(); ++i) {
    if (kKinds[i] == text) return static_cast<Kind>(i);
  }
  return std::nullopt;
}

}  // namespace diverge
