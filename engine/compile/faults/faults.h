// Planted faults, for testing the fuzzer and for letting a user test a nightly job. Each is a mistake of a
// kind that tensor compilers make, and replaces one pass or some rules of a pipeline. The stock passes know
// nothing of them.
#pragma once

#include "engine/compile/pipeline.h"

namespace diverge::compile {

struct Fault {
  std::string_view name;
  std::string_view stage;  // the pass that it makes guilty
  std::string_view description;
  std::function<void(Pipeline&)> inject;
};

// Grouped by the part of the compiler that they break.
const std::vector<Fault>& faults();

// The stock pipeline with one fault. Throws BadInput for an unknown name.
Pipeline with_fault(std::string_view name);

}  // namespace diverge::compile
