// Which of the numbers that describe a call become symbols. In the automatic mode each is static until a
// compilation sees it with another value.
#pragma once

#include "engine/compile/signature.h"

namespace diverge::compile {

class Dynamism {
 public:
  explicit Dynamism(Dynamic mode) : mode_(mode) {}

  // Remembers the value, and says whether it is to be dynamic. Marks are the caller's business.
  bool observe(const symbolic::Source& source, int64_t value);

 private:
  struct Sighting {
    symbolic::Source source;
    int64_t value = 0;
    bool has_changed = false;
  };

  Dynamic mode_;
  std::vector<Sighting> sightings_;
};

}  // namespace diverge::compile
