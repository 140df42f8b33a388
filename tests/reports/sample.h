// A finding for the tests of reports and exports.
#pragma once

#include "corpus/records.h"

namespace diverge {

inline constexpr const char* kSampleProgram = R"(dvg 1
fn(x0, x1) {
  t0 = mul(x0, x1)
  add_(x0, t0)
  t1 = sum(x0)
  return t1, t0
}
call {
  t0 = uniform([3], float32, -2.0, 2.0, 1)
  return t0, 2
}
)";

// Tries to break out of an element, an attribute, a table cell, a code block, a comment and a string.
inline constexpr const char* kHostile = "\"'></pre><script>alert(1)</script>|\n```\nimport evil\\";

inline Occurrence sample_occurrence(const std::string& title, Kind kind = Kind::WrongValue) {
  return {.program = kSampleProgram,
          .ops = 3,
          .verdict = {.outcome = Outcome::Diverge,
                      .kind = kind,
                      .observation = "out0",
                      .aspect = Aspect::Values,
                      .title = title,
                      .detail = "detail of " + title},
          .blame = {.stage = "inductor", .ablation = {"ablation of " + title}},
          .build = {"torch", "2.8.0", "2.8.0+abc", "cpu"},
          .minimized = true,
          .attempts = 1,
          .failures = 1};
}

}  // namespace diverge
