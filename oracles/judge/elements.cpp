#include "oracles/judge/elements.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>

namespace diverge {
namespace {

// The compiled error may be this many times eager's own error, or the largest movement among the samples.
constexpr double kBaselineFactor = 2;
constexpr double kSpreadFactor = 3;

// In real numbers. Even, so that no complex number is split.
constexpr int64_t kChunk = 1 << 16;
constexpr size_t kMostSuspects = 1 << 20;

int64_t count_numbers(const Value& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor == nullptr ? 1 : tensor->numel() * (is_complex(tensor->dtype) ? 2 : 1);
}

// Some of an observed tensor's real numbers, in row-major order.
Tensor part_of(const Tensor& tensor, int64_t first, int64_t count) {
  const Tensor whole = tensor.is_zero() || tensor.is_contiguous() ? tensor : snapshot(tensor);
  const int64_t offset = whole.offset * (is_complex(whole.dtype) ? 2 : 1) + first;
  return {whole.storage, real_type(whole.dtype), {count}, {1}, offset};
}

std::vector<double> doubles(const Value& value, int64_t first, int64_t count) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return read_doubles(part_of(*tensor, first, count));
  if (const auto* real = std::get_if<double>(&value)) return {*real};
  if (const auto* integer = std::get_if<int64_t>(&value)) return {static_cast<double>(*integer)};
  return {std::get<bool>(value) ? 1.0 : 0.0};
}

std::vector<int64_t> integers(const Value& value, int64_t first, int64_t count) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return read_integers(part_of(*tensor, first, count));
  return {std::holds_alternative<bool>(value) ? int64_t{std::get<bool>(value)} : std::get<int64_t>(value)};
}

// Reads a value's numbers at rising indices, a chunk at a time.
template <class Number, std::vector<Number> (*read)(const Value&, int64_t, int64_t)>
class Reader {
 public:
  explicit Reader(const Value& value) : value_(value) {}

  Number operator()(int64_t index) {
    if (index < first_ || index >= first_ + chunk_.size()) {
      first_ = index;
      chunk_ = read(value_, index, std::min(kChunk, count_numbers(value_) - index));
    }
    return chunk_[index - first_];
  }

 private:
  const Value& value_;
  int64_t first_ = 0;
  std::vector<Number> chunk_;
};

using Doubles = Reader<double, doubles>;
using Integers = Reader<int64_t, integers>;

bool same_bits(const Value& a, const Value& b) {
  const auto* left = std::get_if<Tensor>(&a);
  const auto* right = std::get_if<Tensor>(&b);
  if (left == nullptr || right == nullptr) return false;
  if (left->numel() == 0 || (left->is_zero() && right->is_zero())) return true;
  if (left->is_zero() || right->is_zero() || !left->is_contiguous() || !right->is_contiguous()) return false;
  return std::memcmp(left->data(), right->data(), left->numel() * element_size(left->dtype)) == 0;
}

bool identical(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)); }

// The defaults of torch.testing.assert_close: relative, then absolute.
std::pair<double, double> default_tolerance(DType dtype) {
  switch (real_type(dtype)) {
    case DType::Float16: return {1e-3, 1e-5};
    case DType::BFloat16: return {1.6e-2, 1e-5};
    case DType::Float32: return {1.3e-6, 1e-5};
    default: return {1e-7, 1e-7};
  }
}

}  // namespace

std::optional<DType> dtype_of(const Value& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return tensor->dtype;
  if (std::holds_alternative<std::monostate>(value)) return std::nullopt;
  return std::holds_alternative<bool>(value)     ? DType::Bool
         : std::holds_alternative<double>(value) ? DType::Float64
                                                 : DType::Int64;
}

bool differ_as_integers(const Value& a, const Value& b) {
  const auto* left = std::get_if<Tensor>(&a);
  const auto* right = std::get_if<Tensor>(&b);
  return left != nullptr && right != nullptr && is_integer(left->dtype) && is_integer(right->dtype) &&
         read_integers(*left) != read_integers(*right);
}

Sizes sizes_of(const Value& value) {
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr ? tensor->sizes : Sizes{};
}

ElementComparison::ElementComparison(const Value& eager, const Value& compiled)
    : dtype_(dtype_of(eager).value_or(DType::Bool)), exact_(!is_inexact(dtype_)) {
  if (!dtype_of(eager) || same_bits(eager, compiled)) return;
  eager_value_ = eager;
  compiled_value_ = compiled;
  count_ = count_numbers(eager);
  // Compilers compute with Python floats in float32 tensors.
  std::tie(relative_, absolute_) =
      default_tolerance(std::holds_alternative<double>(eager) ? DType::Float32 : dtype_);
}

bool ElementComparison::find_suspects() {
  for (; scanned_ < count_ && suspects_.size() < kMostSuspects; scanned_ += kChunk)
    scan(scanned_, std::min(kChunk, count_ - scanned_));
  differing_ += suspects_.size();
  return !suspects_.empty();
}

void ElementComparison::scan(int64_t first, int64_t count) {
  const std::vector<double> eager = doubles(eager_value_, first, count);
  const std::vector<double> compiled = doubles(compiled_value_, first, count);
  const auto suspect = [&](int64_t i) { suspects_.push_back({first + i, eager[i], compiled[i]}); };
  if (exact_) {
    const std::vector<int64_t> expected = integers(eager_value_, first, count);
    const std::vector<int64_t> actual = integers(compiled_value_, first, count);
    for (int64_t i = 0; i < count; ++i) {
      if (expected[i] != actual[i]) suspect(i);
    }
    return;
  }
  for (int64_t i = 0; i < count; ++i) {
    // Tolerance is relative to a complex number's modulus, and its infinities have no agreed arithmetic.
    const double partner = is_complex(dtype_) ? eager[i ^ 1] : 0;
    if (is_complex(dtype_) && !std::isfinite(eager[i] + partner)) continue;
    if (!close(compiled[i], eager[i], relative_ * std::abs(partner))) suspect(i);
  }
}

bool ElementComparison::close(double actual, double expected, double slack) const {
  if (!std::isfinite(actual) || !std::isfinite(expected)) return identical(actual, expected);
  return std::abs(actual - expected) <= absolute_ + relative_ * std::abs(expected) + slack;
}

void ElementComparison::explain_by_baseline(const Value& baseline) {
  if (!dtype_of(baseline) || is_inexact(*dtype_of(baseline)) == exact_) return;
  if (count_numbers(baseline) != count_) return;
  Doubles truth(baseline);
  for (Suspect& suspect : suspects_) suspect.baseline = truth(suspect.index);
  std::erase_if(suspects_, [&](const Suspect& suspect) {
    const double expected = suspect.eager;
    const double best = suspect.baseline.value_or(NAN);
    if (exact_) return best != expected;
    // Eager has overflowed where wider arithmetic does not, or the reverse, so it is no standard here.
    if (!std::isfinite(expected) || !std::isfinite(best)) return !identical(expected, best);
    return close(suspect.compiled, best, kBaselineFactor * std::abs(expected - best));
  });
}

void ElementComparison::explain_by_sample(const Value& sample) {
  const size_t before = suspects_.size();
  if (dtype_of(sample) != dtype_ || sizes_of(sample) != sizes_of(eager_value_)) {
    suspects_.clear();
    masked_ = count_;
    return;
  }
  if (exact_) {
    Integers expected(eager_value_);
    Integers moved(sample);
    std::erase_if(suspects_,
                  [&](const Suspect& suspect) { return moved(suspect.index) != expected(suspect.index); });
    masked_ += before - suspects_.size();
    return;
  }
  Doubles moved(sample);
  for (Suspect& suspect : suspects_) {
    const double expected = suspect.eager;
    if (identical(moved(suspect.index), expected)) continue;
    const double distance = std::abs(moved(suspect.index) - expected);
    suspect.spread = std::isnan(distance) ? INFINITY : std::max(suspect.spread, distance);
  }
  std::erase_if(suspects_, [&](const Suspect& suspect) {
    const double expected = suspect.eager;
    if (!std::isinf(suspect.spread) && !close(suspect.compiled, expected, kSpreadFactor * suspect.spread))
      return false;
    // A bound as large as the value itself would accept nearly anything.
    if (!(kSpreadFactor * suspect.spread < std::abs(expected))) ++masked_;
    return true;
  });
}

bool ElementComparison::all_masked() const { return masked_ > 0 && masked_ >= count_; }

std::vector<int64_t> ElementComparison::stable_elements() const {
  constexpr size_t kMost = 64;
  std::vector<int64_t> indices;
  if (suspects_.size() == differing_) return indices;
  for (const Suspect& suspect : suspects_) {
    const int64_t index = is_complex(dtype_) ? suspect.index / 2 : suspect.index;
    if (indices.size() < kMost && (indices.empty() || indices.back() != index)) indices.push_back(index);
  }
  return indices;
}

std::string ElementComparison::text(const Value& side, int64_t index) const {
  if (dtype_ == DType::Bool) return integers(side, index, 1)[0] != 0 ? "True" : "False";
  return exact_ ? std::to_string(integers(side, index, 1)[0])
                : fmt::format("{:.9g}", doubles(side, index, 1)[0]);
}

std::string ElementComparison::summary() const {
  const int64_t first = suspects_.front().index;
  return fmt::format("{}{} of {} values differ, first {} where eager gives {}",
                     scanned_ < count_ ? "at least " : "", suspects_.size(), count_,
                     text(compiled_value_, first), text(eager_value_, first));
}

std::string ElementComparison::table() const {
  constexpr size_t kRows = 8;
  const Sizes sizes = sizes_of(eager_value_);
  std::string rows;
  for (size_t row = 0; row < std::min(kRows, suspects_.size()); ++row) {
    const Suspect& suspect = suspects_[row];
    int64_t flat = is_complex(dtype_) ? suspect.index / 2 : suspect.index;
    Sizes position(sizes.size());
    for (size_t dim = sizes.size(); dim-- > 0; flat /= sizes[dim]) position[dim] = flat % sizes[dim];
    const std::string_view part = !is_complex(dtype_) ? "" : suspect.index % 2 == 0 ? ".real" : ".imag";
    rows += fmt::format("{}{}: eager {}, compiled {}", to_string(position), part,
                        text(eager_value_, suspect.index), text(compiled_value_, suspect.index));
    rows += suspect.baseline && !exact_ ? fmt::format(", float64 {:.9g}\n", *suspect.baseline) : "\n";
  }
  return rows;
}

}  // namespace diverge
