// The sample and error inputs of PyTorch's OpInfo table, as programs. They are read from the installed
// PyTorch.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/ir/program.h"

namespace diverge {
class Runtime;
}

namespace diverge::conformance {

struct OpInfoCase {
  std::string origin;  // "nn.functional.pad/reflect float32 sample 3"
  Program program;     // one call of the op, and a backward step if the sample has gradients
};

struct OpInfoCases {
  std::vector<OpInfoCase> cases;
  // How many inputs need something that the op's row lacks, such as a parameter, by reason.
  std::map<std::string, int> unspellable;
};

// For every dtype that both the op's row and PyTorch have, and one in `every` of the inputs, starting at
// `first`. Nothing for an op that OpInfo lacks. Throws EnvironmentError if OpInfo cannot be imported.
OpInfoCases read_opinfo(Runtime& runtime, const Op& op, int every = 1, int first = 0);

}  // namespace diverge::conformance
