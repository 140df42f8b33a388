// Lowers kMaxElements for the calling thread, for as long as it lives. A generator tries ops with arguments
// that it has not vetted, and only a kernel knows how large its result will be before taking the memory.
#pragma once

#include <cstdint>

namespace diverge {

class ElementLimit {
 public:
  explicit ElementLimit(int64_t elements);
  ElementLimit(const ElementLimit&) = delete;
  ElementLimit& operator=(const ElementLimit&) = delete;
  ~ElementLimit();

 private:
  int64_t outer_;
};

}  // namespace diverge
