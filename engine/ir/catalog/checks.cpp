#include "engine/ir/catalog/checks.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "engine/core/error.h"

namespace diverge::rows {
namespace {

double largest(DType dtype) {
  switch (dtype) {
    case DType::Float16: return 65504;
    case DType::BFloat16: return 0x1.fep127;
    case DType::Float32: return std::numeric_limits<float>::max();
    case DType::Float64: return std::numeric_limits<double>::max();
    case DType::UInt8: return 255;
    default: return std::ldexp(1.0, 8 * element_size(dtype) - 1) - 1;
  }
}

// PyTorch's checked conversion of a Python scalar. A negative integer may wrap into uint8.
bool fits(const Arg& scalar, DType dtype) {
  if (dtype == DType::Bool || !scalar.is_number()) return true;
  const double value = scalar.number();
  const double high = largest(real_type(dtype));
  if (is_inexact(dtype)) return !std::isfinite(value) || std::abs(value) <= high;
  const double low = dtype != DType::UInt8 ? -high - 1 : scalar.is<double>() ? 0 : -high;
  return value >= low && value <= high;
}

struct Site {
  const Machine& machine;
  const Op& op;
  const Args& args;
  DType compute;

  const Arg& arg(std::string_view param) const { return args[op.find_param(param)]; }
  DType dtype(int position) const { return type_of(machine, args[position]).dtype; }

  void require(bool condition, std::string_view requirement) const {
    if (!condition) throw InvalidProgram("{}: {}", op.name, requirement);
  }

  void require_fit(const Arg& scalar, DType type) const {
    if (!fits(scalar, type))
      throw InvalidProgram("{}: {} overflows {}", op.name, to_string(scalar), name(type));
  }

  // For each scalar among the arguments from `first` on.
  void require_fits(int first, DType type) const {
    for (size_t i = first; i < op.params.size(); ++i) {
      const ParamKind kind = op.params[i].kind;
      if (kind == ParamKind::Scalar || kind == ParamKind::Operand || kind == ParamKind::Float)
        require_fit(args[i], type);
    }
  }
};

void scalars_fit(const Site& site) { site.require_fits(0, site.compute); }
void scalars_fit_math_type(const Site& site) { site.require_fits(0, math_type(site.compute)); }

void scaled_sum(const Site& site) {
  const DType alpha = site.dtype(2);
  site.require(alpha != DType::Bool || site.compute == DType::Bool, "a bool alpha needs a bool result");
  site.require(alpha != DType::Float64 || is_inexact(site.compute),
               "a float alpha needs a floating-point result");
  site.require(site.op.name == "add" || (site.dtype(0) != DType::Bool && site.dtype(1) != DType::Bool),
               "bools cannot be subtracted");
  site.require_fits(2, site.compute);
}

void clamp(const Site& site) {
  const Arg& low = site.args[1];
  const Arg& high = site.args[2];
  site.require(
      low.is_none() || high.is_none() || is_tensor(site.machine, low) == is_tensor(site.machine, high),
      "the bounds must both be tensors or both be scalars");
  scalars_fit(site);
}

void listed_values(const Site& site) {
  if (!is_integer(site.compute)) return;
  for (const Arg& value : site.arg("values").list()) site.require_fit(value, site.compute);
}

using Check = void (*)(const Site&);

// By Op::index; null for most.
const std::vector<Check>& checks() {
  static const std::vector<Check> kChecks = [] {
    std::vector<Check> table(catalog().size());
    const auto add = [&](Check check, std::initializer_list<std::string_view> ops) {
      for (std::string_view op : ops) table[op_named(op).index] = check;
    };
    add(scaled_sum, {"add", "sub", "rsub"});
    add(clamp, {"clamp"});
    add(scalars_fit, {"clamp_min", "clamp_max", "where", "masked_fill", "fill", "fill_diagonal", "index_fill",
                      "scatter", "index_add", "full_like", "new_full", "pad", "hardtanh"});
    add(scalars_fit_math_type, {"addcmul", "addcdiv", "threshold", "addmm", "baddbmm", "addmv"});
    add(listed_values, {"tensor", "choice"});
    return table;
  }();
  return kChecks;
}

}  // namespace

void check_arguments(const Machine& machine, const Op& op, const Args& args, OpTypes types) {
  for (size_t i = 0; i < op.params.size(); ++i) {
    const Args& choices = op.params[i].examples;
    if (op.params[i].kind == ParamKind::Choice &&
        std::find(choices.begin(), choices.end(), args[i]) == choices.end()) {
      throw InvalidProgram("{}: {} must be one of {}", op.name, op.params[i].name, to_string(choices));
    }
  }
  if (const Check check = checks()[op.index]) check({machine, op, args, types.compute});
}

}  // namespace diverge::rows
