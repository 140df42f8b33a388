// A call layer by layer: each kind of op on its own, and the growth of the rounding error.
#pragma once

#include <set>

#include "oracles/torch/scripts/inquiry.h"

namespace diverge {

struct Survey {
  int ops = 0;                 // that were compared
  double unseen = 0;           // the largest relative error that one of them would have got away with
  std::optional<int> culprit;  // the first that is wrong alone, in the order of the pass
  JudgedStep step;             // of that one
};

// Compiles one op of each signature, all in one graph, and gives each the inputs that it had in the eager
// call, so that no error is another's. Leaves out the `families` of earlier surveys, and adds its own.
Survey survey_ops(Inquiry& inquiry, std::set<std::string>& families);

// Fills in the error after each layer, and the amplifier.
void follow_error(Inquiry& inquiry, bool compiles, Evidence& evidence);

}  // namespace diverge
