// When two verdicts could show the same bug.
#pragma once

#include "oracles/verdict.h"

namespace diverge {

constexpr bool is_fatal(Kind kind) { return kind == Kind::Crash || kind == Kind::Hang; }

// Whether a kind is ranked so low that it gets little time.
constexpr bool is_minor(Kind kind) { return kind >= Kind::MissingError; }

// The frame of a hang in PyTorch's arithmetic on sizes, with which its symptom ends.
constexpr std::string_view kInSymbolicSizes = "symbolic sizes";

// Both diverge, and are of one kind or both silent: a wrong value may move between an output, an input and a
// gradient as statements go.
inline bool same_sort(const Verdict& a, const Verdict& b) {
  return a.diverges() && b.diverges() && (a.kind == b.kind || (is_silent(a.kind) && is_silent(b.kind)));
}

inline bool same_symptom(const Verdict& a, const Verdict& b) {
  return same_sort(a, b) && a.symptom == b.symptom;
}

// A smaller program must keep this, or a regression could slide into an old bug.
inline bool same_failure(const Verdict& a, const Verdict& b) {
  return same_symptom(a, b) && a.standing == b.standing;
}

}  // namespace diverge
