#include "engine/backends/vm/accumulator.h"

#include <cmath>
#include <limits>

namespace diverge::backends::vm {
namespace {

using compile::Combiner;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

int64_t highest(DType dtype) {
  if (dtype == DType::Bool) return 1;
  if (dtype == DType::UInt8) return UINT8_MAX;
  return INT64_MAX >> (64 - 8 * element_size(dtype));
}

int64_t lowest(DType dtype) {
  return dtype == DType::Bool || dtype == DType::UInt8 ? 0 : -highest(dtype) - 1;
}

double log_add_exp(double a, double b) {
  if (a == b) return a + std::log(2.0);  // also for infinities, whose difference is NaN
  return (a > b ? a : b) + std::log1p(std::exp(-std::abs(a - b)));
}

}  // namespace

Accumulator::Accumulator(Combiner combiner, DType dtype)
    : combiner_(combiner),
      dtype_(dtype),
      is_minimum_(combiner == Combiner::Min || combiner == Combiner::ArgMin) {
  reset();
}

void Accumulator::reset() {
  count_ = 0;
  position_ = 0;
  if (combiner_ == Combiner::Sum || combiner_ == Combiner::Prod) {
    integer_ = combiner_ == Combiner::Prod ? 1 : 0;
    real_ = static_cast<double>(integer_);
  } else {
    integer_ = is_minimum_ ? highest(dtype_) : lowest(dtype_);
    real_ = is_minimum_ ? kInfinity : -kInfinity;
  }
}

template <class T>
void Accumulator::keep_extreme(T value, T& extreme) {
  if (!std::isnan(extreme) && (std::isnan(value) || (is_minimum_ ? value < extreme : value > extreme))) {
    extreme = value;
    position_ = count_;
  }
  ++count_;
}

void Accumulator::add(Lane value) {
  if (is_float(dtype_)) {
    const double x = dtype_ == DType::Float32 ? from_lane<float>(value) : from_lane<double>(value);
    switch (combiner_) {
      case Combiner::Sum: real_ += x; break;
      case Combiner::Prod: real_ *= x; break;
      case Combiner::LogAddExp: real_ = log_add_exp(real_, x); break;
      default: keep_extreme(x, real_);
    }
    return;
  }
  const auto so_far = static_cast<uint64_t>(integer_);
  switch (combiner_) {
    case Combiner::Sum: integer_ = static_cast<int64_t>(so_far + value); break;
    case Combiner::Prod: integer_ = static_cast<int64_t>(so_far * value); break;
    default: keep_extreme(value, integer_);
  }
}

Lane Accumulator::result() const {
  if (combiner_ == Combiner::ArgMin || combiner_ == Combiner::ArgMax) return position_;
  if (dtype_ == DType::Float32) return to_lane(static_cast<float>(real_));
  return dtype_ == DType::Float64 ? to_lane(real_) : wrap(integer_, dtype_);
}

}  // namespace diverge::backends::vm
