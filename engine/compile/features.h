// Feedback for the fuzzer: a hash for each distinct thing that the compiler has been seen to do.
#pragma once

#include <vector>

#include "engine/core/rng.h"

namespace diverge::compile {

class Features {
 public:
  Features() = default;
  // Notes nothing if `sink` is null.
  explicit Features(std::vector<uint64_t>* sink) : sink_(sink) {}

  void note(std::string_view event, uint64_t detail = 0) const {
    if (sink_ != nullptr) sink_->push_back(mix(hash_text(event), detail));
  }

 private:
  std::vector<uint64_t>* sink_ = nullptr;
};

}  // namespace diverge::compile
