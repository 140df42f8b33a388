// The character of one program. Each draws a few themes, dtypes, ops and dimensions and leaves out the rest
// (swarm testing), because features that are dense in a program get to interact.
#pragma once

#include <bitset>

#include "engine/core/rng.h"
#include "fuzz/grammar/draft.h"
#include "fuzz/grammar/generator.h"

namespace diverge::grammar {

// In the order of focus_names().
enum class Theme : uint8_t {
  Numerics,
  Guards,
  Unbacked,
  ZeroTensors,
  CustomOps,
  Mutation,
  Grad,
  Large,
  Corners,
  Always
};

struct Style {
  bool has(Theme theme) const { return theme == Theme::Always || themes[static_cast<int>(theme)]; }

  std::bitset<static_cast<int>(Theme::Always)> themes;
  int statements = 0;  // roughly
  int calls = 1;
  std::vector<DType> dtypes;
  std::vector<Extent> extents;  // the named dimensions
  std::vector<int> ranks;
  std::vector<const Op*> ops;  // a bag to draw from
  bool only_listed_ops = false;
  bool subclass = false;  // some inputs are wrapper subclasses
  bool rejected = false;  // ends with a statement that eager rejects

  // Probabilities.
  double in_place = 0;
  double odd_layout = 0;
  double relayout = 0;  // an input's layout or requires_grad changes between calls
  double shared_storage = 0;
  double special_values = 0;
  double exact_values = 0;  // inputs hold small dyadic numbers, on which most arithmetic is exact
  double scalar_arguments = 0;
  double marks = 0;
};

Style draw_style(const GrammarOptions& options, const std::vector<std::string>& focuses, Rng& rng);
inline Style draw_style(const GrammarOptions& options, Rng& rng) {
  return draw_style(options, options.focus, rng);
}

// Compile options that suit the finished function.
Options draw_options(const GrammarOptions& options, const Style& style, const Draft& draft,
                     const Program& program, Rng& rng);

}  // namespace diverge::grammar
