// Runs a program's steps eagerly and compiled, side by side, for tests whose values are exact.
#pragma once

#include <string>

#include "engine/compile/pipeline.h"

namespace diverge::compile {

struct Comparison {
  // Everything seen after each call: sizes, strides, aliasing and values of outputs and inputs, gradients,
  // errors.
  std::string eager;
  std::string compiled;
  std::string explanation;

  int count(std::string_view text) const;  // in the explanation
  int compilations() const { return count("== capture"); }
};

// `text` is a program without its first line. Every call is followed by a backward, if an output requires
// grad.
Comparison run_both_ways(const std::string& text, const Pipeline& pipeline = stock_pipeline());

// Also expects that the two sides agree, and that no call fails.
Comparison expect_agreement(const std::string& text);

// A call step whose arguments are float32 tensors of these sizes, such as "[2, 3]".
std::string call_with(const std::vector<std::string>& sizes, const std::string& scalars = "");

}  // namespace diverge::compile
