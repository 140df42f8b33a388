// The running value of a reduction or a scan.
#pragma once

#include "engine/backends/vm/lanes.h"

namespace diverge::backends::vm {

// Floats accumulate in float64, whatever their dtype.
class Accumulator {
 public:
  Accumulator(compile::Combiner combiner, DType dtype);

  // Back to the combiner's identity.
  void reset();
  void add(Lane value);
  // In the dtype that was added; for ArgMin and ArgMax, a count of the values before the extreme.
  Lane result() const;

 private:
  template <class T>
  void keep_extreme(T value, T& extreme);

  compile::Combiner combiner_;
  DType dtype_;
  bool is_minimum_;
  double real_ = 0;
  int64_t integer_ = 0;
  int64_t count_ = 0;
  int64_t position_ = 0;
};

}  // namespace diverge::backends::vm
