// The judgement of one program.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace diverge {

enum class Outcome : uint8_t { Agree, Diverge, Inconclusive, Invalid };

// In the order in which findings are ranked.
enum class Kind : uint8_t {
  WrongValue,
  WrongGrad,
  WrongMutation,
  WrongMetadata,
  Crash,
  Hang,
  CompileError,
  SchemaViolation,
  MissingError,
  DataDependent,
  NotImplemented,
};

constexpr bool is_silent(Kind kind) { return kind <= Kind::WrongMetadata; }

// As the command line spells them: "agree", "wrong-value".
std::string_view name(Outcome outcome);
std::string_view name(Kind kind);
std::optional<Kind> parse_kind(std::string_view text);

// What differs in a silent divergence.
enum class Aspect : uint8_t { None, Values, Shape, DType, Aliasing, Strides, RequiresGrad, Structure };

// What a baseline build does with a program that fails here. Corpora store these numbers.
enum class Standing : uint8_t {
  Unknown,     // there is no baseline, or it cannot run the program
  Old,         // it fails there too
  Regression,  // it passes there
};

struct Verdict {
  Outcome outcome = Outcome::Agree;
  bool compared = false;  // some step went through the whole backend, and its results were compared
  std::string reason;     // why it is inconclusive or invalid, or what was masked in an agreement

  // The rest describes a divergence.
  Kind kind = Kind::WrongValue;
  int step = 0;
  std::string observation;  // the name of the value that differs
  std::string partner;      // and of the one with which it shares memory on one side only
  Aspect aspect = Aspect::None;
  std::string title;   // one line
  std::string detail;  // the differing values, or the error's log
  // What stays the same while a program shrinks: the normalized message and frame of an error, or the
  // aspect of a silent difference.
  std::string symptom;
  // The elements of `observation` that rounding cannot explain, in row-major order (at most the first 64),
  // if there are others that differ and that it can. An exported script then compares only these.
  std::vector<int64_t> stable_elements;
  // A hash of all that the compiled side did, of which the rest tells only the first fault. 0 if not known.
  uint64_t fingerprint = 0;
  Standing standing = Standing::Unknown;
  bool unlike_baseline = false;  // both builds fail, but not to the bit, so there may be two bugs

  bool diverges() const { return outcome == Outcome::Diverge; }
};

}  // namespace diverge
