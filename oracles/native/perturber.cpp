#include "oracles/native/perturber.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "engine/core/error.h"
#include "oracles/native/hazards.h"

namespace diverge::native {
namespace {

struct Format {
  double epsilon, smallest, largest;
};

Format format_of(DType dtype) {
  switch (real_type(dtype)) {
    case DType::Float16: return {0x1p-10, 0x1p-24, 65504};
    case DType::BFloat16: return {0x1p-7, 0x1p-126, 0x1.fep127};
    case DType::Float64: return {0x1p-52, 0x1p-1022, 0x1p1023};
    default: return {0x1p-23, 0x1p-126, 0x1.fffffep127};
  }
}

DType widened(DType dtype) {
  return is_complex(dtype) ? DType::Complex128 : is_float(dtype) ? DType::Float64 : dtype;
}

// Sums and products of a few such numbers are exact in float32.
bool is_short(double value) {
  return !std::isfinite(value) || (std::abs(value) <= 256 && value * 16 == std::round(value * 16));
}

// There is no wider type to recompute a float64 result in, but one that rounded hardly ever ends in zeros.
bool fills_mantissa(double value) { return (std::bit_cast<uint64_t>(value) & 0xfffU) != 0; }

// Flips a bit in each byte of the payload. A NaN that came with a payload may have been signalling, and an op
// that is optimized away leaves it so.
void repaint_nan(std::byte* bytes, DType dtype) {
  const size_t size = element_size(dtype);
  const auto quiet = static_cast<uint64_t>(0.5 / format_of(dtype).epsilon);
  uint64_t bits = 0;
  std::memcpy(&bits, bytes, size);
  const uint64_t paint = 0x0101010101010101U & (quiet - 1);
  const bool has_payload = (bits & (quiet - 1) & ~paint) != 0;
  bits ^= paint | (has_payload ? quiet : 0);
  std::memcpy(bytes, &bits, size);
}

bool named(const Op& op, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), op.name) != names.end();
}

// Rounds a quotient and then takes a step, so that the operands' last bits decide the result.
bool divides_in_steps(const Op& op, const Args& args) {
  return named(op, {"floor_divide", "remainder", "fmod"}) || (op.name == "div" && !args[2].is_none());
}

bool rounds_repeatedly(const Machine& machine, const Op& op, const Args& args) {
  const int alpha = op.find_param("alpha");
  const bool on_complex =
      op.accuracy == Accuracy::Rounded && args[0].is<Ref>() && is_complex(type_of(machine, args[0]).dtype);
  return op.accuracy == Accuracy::Accumulated || on_complex || (alpha >= 0 && args[alpha] != Arg(1));
}

Args written_by(Form form, const Args& args, const Args& results) {
  return form == Form::Functional ? results : Args{form == Form::InPlace ? args.front() : args.back()};
}

}  // namespace

Perturber::Perturber(eager::Evaluator& evaluator, int sample)
    : MachineLayer(evaluator),
      evaluator_(evaluator),
      rng_(sample),
      sample_(sample),
      ulps_(std::array{4, 1, 2, 1}[sample % 4]) {}

Args Perturber::apply(const Op& op, Form form, const Args& args) {
  bool has_pair = false;
  for_each_ref(args,
               [&](const Arg& arg) { has_pair = has_pair || evaluator_.tensor(arg.ref()).twin != nullptr; });
  if (!has_pair || !op.is_tensor_op() || op.aliasing != Aliasing::Fresh)
    return apply_to_first(op, form, args);

  Args seconds(args.begin(), args.begin() + static_cast<int>(op.params.size()));
  for_each_ref(seconds, [&](Arg& arg) {
    if (const auto twin = evaluator_.tensor(arg.ref()).twin) arg = evaluator_.insert(*twin);
  });
  const Args moved = apply_to_first(op, Form::Functional, seconds);
  Args results = apply_to_first(op, form, args);
  const Args written = written_by(form, args, results);
  for (size_t i = 0; i < written.size(); ++i) {
    const std::shared_ptr<const Tensor> twin = evaluator_.tensor(written[i].ref()).twin;
    if (!twin || twin->is_zero()) continue;
    evaluator_.apply(op_named("copy"), Form::InPlace, {evaluator_.insert(*twin), moved.at(i)});
  }
  return results;
}

Args Perturber::apply_to_first(const Op& op, Form form, const Args& args) {
  if (const std::string_view hazard = find_hazard(evaluator_, op, form, args); !hazard.empty()) {
    hazards_.emplace(hazard);
    return scrambled(op, form, args);
  }
  if (!op.is_tensor_op() || op.family == Family::View) return evaluator_.apply(op, form, args);
  if (op.breaks_ties && (op.results > 1 || op.rule == DTypeRule::ToLong)) return with_ties_broken(op, args);
  const bool exact = op.accuracy == Accuracy::Exact && form == Form::Functional;
  Args results = exact ? evaluator_.apply(op, form, args) : rounded_differently(op, form, args);
  for (const Arg& result : written_by(form, args, results))
    flip_unspecified_signs(op, evaluator_.tensor(result.ref()));
  return results;
}

Args Perturber::apply_custom(const Program& program, const CustomOp& op, const Args& args) {
  Args results = evaluator_.apply_custom(program, op, args);
  for (Ref written : self_overlapping_writes(evaluator_, op, args)) {
    hazards_.emplace("overlapping writes");
    scramble(evaluator_.tensor(written), false);
  }
  return results;
}

Args Perturber::scrambled(const Op& op, Form form, const Args& args) {
  Args results = evaluator_.apply(op, form, args);
  if (op.aliasing == Aliasing::View) results[0] = emit(evaluator_, "clone", {results[0]});
  scramble(evaluator_.tensor(written_by(form, args, results)[0].ref()), op.accuracy == Accuracy::Random);
  return results;
}

void Perturber::scramble(const Tensor& tensor, bool is_random) {
  if (tensor.is_zero()) return;
  std::vector<double> values = read_doubles(tensor);
  for (double& value : values) {
    if (is_random) {
      value = sample_ < 2 ? 0.99 * sample_ : rng_.unit();
    } else if (sample_ == 0) {
      value = is_inexact(tensor.dtype) ? NAN : -std::ldexp(1.0, 8 * element_size(tensor.dtype) - 1);
    } else {
      value = static_cast<double>(rng_.between(-100, 100) * rng_.below(2));
    }
  }
  write_doubles(tensor, values);
}

Args Perturber::with_ties_broken(const Op& op, const Args& args) {
  Args results = evaluator_.apply(op, Form::Functional, args);
  const Tensor& indices = evaluator_.tensor(results.back().ref());
  const int stable = op.find_param("stable");
  if ((stable >= 0 && args[stable].boolean()) || indices.is_zero()) return results;

  // Each element becomes its rank among the distinct values, plus a fraction. NaN wins either way.
  const Tensor& operand = evaluator_.tensor(args[0].ref());
  std::vector<double> values = read_doubles(operand);
  std::vector<double> order = values;
  std::erase_if(order, [](double value) { return std::isnan(value); });
  std::sort(order.begin(), order.end());
  const double nan_rank = named(op, {"min", "argmin", "cummin"}) ? -1 : static_cast<double>(order.size());
  for (double& value : values) {
    const auto rank = std::lower_bound(order.begin(), order.end(), value) - order.begin();
    value = (std::isnan(value) ? nan_rank : static_cast<double>(rank)) + rng_.unit() / 2;
  }
  const Tensor ranks = allocate(DType::Float64, operand.sizes);
  write_doubles(ranks, values);
  Args shuffled = args;
  shuffled[0] = evaluator_.insert(ranks);
  const std::vector<int64_t> chosen =
      read_integers(evaluator_.tensor(evaluator_.apply(op, Form::Functional, shuffled).back().ref()));
  if (chosen != read_integers(indices)) hazards_.emplace("ties");
  write_integers(indices, chosen);
  return results;
}

Args Perturber::wide_results(const Op& op, Args args, double noise) {
  args.resize(op.params.size());
  for_each_ref(args, [&](Arg& arg) {
    const Tensor& operand = evaluator_.tensor(arg.ref());
    if (!is_inexact(operand.dtype)) return;
    std::vector<double> values = read_doubles(operand);
    // Some stay as they are, because an op may have a case of its own for an exact value.
    for (double& value : values) value *= rng_.chance(0.25) ? 1 : 1 + noise * signed_unit();
    const Tensor wide = allocate(widened(operand.dtype), operand.sizes);
    write_doubles(wide, values);
    arg = evaluator_.insert(wide);
  });
  for (Arg& arg : args) {
    if (arg.is<DType>()) arg = widened(arg.dtype());
  }
  try {
    return evaluator_.apply(op, Form::Functional, args);
  } catch (const Error&) {
    return {};
  }
}

Args Perturber::rounded_differently(const Op& op, Form form, const Args& args) {
  bool operands_short = true;
  double epsilon = 0;
  int64_t largest_operand = 1;
  for (const Arg& arg : args)
    operands_short = operands_short && (!arg.is<double>() || is_short(arg.number()));
  for_each_ref(args, [&](const Arg& arg) {
    const Tensor& operand = evaluator_.tensor(arg.ref());
    largest_operand = std::max(largest_operand, operand.numel());
    if (!is_inexact(operand.dtype)) return;
    epsilon = std::max(epsilon, format_of(operand.dtype).epsilon);
    const std::vector<double> values = read_doubles(operand);
    operands_short = operands_short && std::all_of(values.begin(), values.end(), is_short);
  });
  // Moving the operands shows cancellation inside the op, which moving only the result would miss.
  const bool has_halves = epsilon > format_of(DType::Float32).epsilon;
  const bool unstable = op.accuracy == Accuracy::Approximate ||
                        (rounds_repeatedly(evaluator_, op, args) && (!operands_short || has_halves)) ||
                        (divides_in_steps(op, args) && !operands_short);
  const Args wide = wide_results(op, args, unstable ? ulps_ * epsilon : 0);

  Args results = evaluator_.apply(op, form, args);
  const Args written = written_by(form, args, results);
  for (size_t i = 0; i < written.size(); ++i) {
    const Tensor& result = evaluator_.tensor(written[i].ref());
    const bool is_operand =
        form == Form::Functional && op.aliasing == Aliasing::MaybeView && written[i] == args[0];
    if (!is_inexact(result.dtype) || result.is_zero() || result.numel() == 0 || is_operand) continue;
    // The error of a float32 sum grows with its length. Half types accumulate in float32.
    const int64_t terms = op.family == Family::Scan ? largest_operand : largest_operand / result.numel();
    const double growth =
        unstable && !has_halves ? std::max(1.0, std::sqrt(static_cast<double>(terms)) / 2) : 1;
    const bool has_wide = i < wide.size() && evaluator_.tensor(wide[i].ref()).sizes == result.sizes &&
                          is_complex(type(wide[i].ref()).dtype) == is_complex(result.dtype);
    move_inexact_elements(op, result, has_wide ? evaluator_.tensor(wide[i].ref()) : result, unstable,
                          ulps_ * growth);
  }
  return results;
}

void Perturber::move_inexact_elements(const Op& op, const Tensor& result, const Tensor& wide, bool all,
                                      double ulps) {
  const Format format = format_of(result.dtype);
  // A wide result that is no wider came from integers, and says nothing about rounding.
  const bool comparable = element_size(real_type(wide.dtype)) > element_size(real_type(result.dtype));
  const bool only_moves = op.accuracy == Accuracy::Exact || op.family == Family::Copy;
  // Formulas such as 1 + erf(x) have an error that is relative to one, however small their result is.
  const bool composite =
      op.accuracy == Accuracy::Approximate &&
      (op.family >= Family::Activation || named(op, {"logaddexp", "logsumexp", "logcumsumexp"}));
  // Some runs go without it, since it would carry every tiny result away from a pole at zero.
  const bool is_relative = !composite || sample_ % 4 == 3;
  const double absolute = is_relative ? 0 : ulps * format_of(math_type(result.dtype)).epsilon;
  std::vector<double> values = read_doubles(result);
  const std::vector<double> truth = read_doubles(wide);
  for (size_t i = 0; i < values.size(); ++i) {
    const bool suspicious =
        real_type(result.dtype) == DType::Float64 ? fills_mantissa(values[i]) : !is_short(values[i]);
    if (!all && values[i] == truth[i] && (comparable || only_moves || !suspicious)) continue;
    double moved = truth[i] * (1 + ulps * format.epsilon * signed_unit()) + absolute * signed_unit();
    // What is all rounding error may just as well cancel or underflow to exactly zero.
    if (all && std::abs(values[i]) <= std::abs(moved - values[i]) && std::isfinite(moved) && rng_.chance(0.3))
      moved = 0;
    // Or land on a whole number within its reach, where the next op may have a pole.
    const double whole = std::round(values[i]);
    if (whole != 0 && all && std::isfinite(moved) &&
        std::abs(whole - values[i]) <= std::abs(moved - values[i]) && rng_.chance(0.3))
      moved = whole;
    // A factor inside a layer may be zero too, which turns an infinite term into NaN.
    if (composite && op.family == Family::Network && std::isinf(moved) && rng_.chance(0.3)) moved = NAN;
    // A wider intermediate neither overflows nor underflows where this one did.
    if (std::isfinite(moved) && moved != 0 && rng_.chance(0.5)) {
      moved = std::copysign(std::clamp(std::abs(moved), format.smallest, format.largest), moved);
    }
    values[i] = moved;
  }
  write_doubles(result, values);
}

// Only a few ops define the sign of a zero, and none any bit of a NaN.
void Perturber::flip_unspecified_signs(const Op& op, const Tensor& result) {
  const bool computes =
      op.family <= Family::Ternary || (op.family >= Family::Reduction && op.family <= Family::Sort) ||
      op.family >= Family::Matmul || op.accuracy == Accuracy::Accumulated || op.name == "unique";
  if (!computes || !is_inexact(result.dtype) || result.is_zero()) return;
  const bool zeros_defined = named(
      op, {"neg", "abs", "copysign", "where", "masked_fill", "floor", "ceil", "trunc", "sqrt", "reciprocal"});
  const std::vector<double> values = read_doubles(result);
  const std::vector<int64_t> offsets = element_offsets(result);
  const size_t parts = is_complex(result.dtype) ? 2 : 1;
  const size_t size = element_size(real_type(result.dtype));
  for (size_t i = 0; i < values.size(); ++i) {
    if ((!std::isnan(values[i]) && (values[i] != 0 || zeros_defined)) || rng_.chance(0.5)) continue;
    std::byte* const bytes = result.storage->bytes.get() + (offsets[i / parts] * parts + i % parts) * size;
    bytes[size - 1] ^= std::byte{0x80};
    if (std::isnan(values[i])) repaint_nan(bytes, real_type(result.dtype));
  }
}

}  // namespace diverge::native
