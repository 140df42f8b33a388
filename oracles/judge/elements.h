// Compares the elements of one observed value, and sets aside the differences that a correct compiler could
// make.
#pragma once

#include <optional>
#include <vector>

#include "engine/core/tensor.h"

namespace diverge {

class ElementComparison {
 public:
  // Both are tensors of one dtype and shape, or scalars of one type.
  ElementComparison(const Value& eager, const Value& compiled);

  // Goes on through the elements until it has many that miss PyTorch's default tolerance, and says whether
  // there are any. Memory is then bounded however large the value is.
  bool find_suspects();

  // Whether all of those have been explained.
  bool settled() const { return suspects_.empty(); }

  // A compiled element that is about as near to the float64 result as eager's, or nearer, is right.
  void explain_by_baseline(const Value& baseline);
  // An element may move as far as it does between legitimate eager runs. Samples accumulate.
  void explain_by_sample(const Value& sample);

  // Whether every element is so unstable that the comparison said nothing.
  bool all_masked() const;
  // The row-major indices of the unexplained elements, if other elements differ too.
  std::vector<int64_t> stable_elements() const;
  // "3 of 12 values differ, first 0 where eager gives 1.5"
  std::string summary() const;
  // The first few unexplained elements, one to a line.
  std::string table() const;

 private:
  struct Suspect {
    int64_t index;  // among the real numbers; a complex element has two
    double eager;
    double compiled;
    double spread = 0;  // how far the samples have moved it
    std::optional<double> baseline;
  };

  void scan(int64_t first, int64_t count);
  bool close(double actual, double expected, double slack = 0) const;
  std::string text(const Value& side, int64_t index) const;

  Value eager_value_, compiled_value_;
  DType dtype_;
  bool exact_;
  double relative_ = 0, absolute_ = 0;
  int64_t count_ = 0;  // of real numbers
  int64_t scanned_ = 0;
  std::vector<Suspect> suspects_;
  size_t differing_ = 0;
  size_t masked_ = 0;
};

// Whether both are integer tensors of one shape, and of any widths, that hold different numbers.
bool differ_as_integers(const Value& a, const Value& b);

// The dtype of a tensor or a scalar; nothing for None.
std::optional<DType> dtype_of(const Value& value);
// Empty for a scalar.
Sizes sizes_of(const Value& value);

}  // namespace diverge
