// What eager mode asks of a GPU: loops over arrays of the wide types. Each call copies its operands to the
// device, and its result back. nvcc reads this header, so it includes nothing of the engine's.
#pragma once

#include <vector>

#include "engine/eager/device/functions.h"

namespace diverge::eager {

// Max and Min propagate NaN. LogAddExp is for floats.
enum class Fold : uint8_t { Sum, Product, Max, Min, LogAddExp };

struct ProductSizes {
  int64_t batch, rows, inner, columns;
};

// Where there is a `length`, the array is lanes of that many elements, one after another. No array is empty.
template <class T>
class Loops {
 public:
  using Array = std::vector<T>;
  using Positions = std::vector<int64_t>;

  virtual ~Loops() = default;

  // `operands` is up to four arrays of `count` elements, one after another.
  virtual Array map(DeviceFunction function, const Array& operands, int64_t count) = 0;
  virtual Array reduce(Fold fold, const Array& values, int64_t length) = 0;
  virtual Array scan(Fold fold, const Array& values, int64_t length) = 0;
  virtual Array softmax(const Array& values, int64_t length, bool logarithm) = 0;
  // Of row-major matrices.
  virtual Array multiply(const Array& left, const Array& right, ProductSizes sizes) = 0;
  // Sorts each lane stably, with NaN above everything, and gives where in its lane each element was.
  virtual Positions sort(Array& values, int64_t length, bool descending) = 0;

  // The size of each of these results is read back from the device.
  virtual Array unique(const Array& values) = 0;
  virtual Positions nonzero(const Array& values) = 0;
  // Element i, counts[i] times.
  virtual Array repeat(const Array& values, const Positions& counts) = 0;
};

// A failure of the device is some std::exception.
class Processor {
 public:
  virtual ~Processor() = default;

  virtual Loops<double>& floats() = 0;
  virtual Loops<int64_t>& integers() = 0;
  // Whether a kernel has faulted, after which this process cannot use the device again.
  virtual bool is_lost() { return false; }
};

}  // namespace diverge::eager
