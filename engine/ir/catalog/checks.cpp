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

void full(const Site& site) {
  if (!site.arg("dtype").is_none() || site.arg("fill_value").is<double>()) scalars_fit(site);
}

void pow(const Site& site) {
  if (is_integer(site.compute)) site.require_fits(1, site.compute);
}

void cumulative(const Site& site) { site.require(site.compute != DType::Bool, "the result cannot be bool"); }

// PyTorch's forward pass takes an empty list for all dimensions, but other parts of it take it for none.
void listed_dims(const Site& site) {
  if (site.arg("dim") == Arg(Args{})) throw Unsupported("{}: an empty list of dimensions", site.op.name);
}

void prod(const Site& site) {
  site.require(!site.arg("dim").is_none() || site.arg("keepdim") == Arg(false), "keepdim needs a dim");
}

void l1_loss(const Site& site) {
  site.require(site.dtype(0) != DType::Bool && site.dtype(1) != DType::Bool, "bools cannot be subtracted");
}

void adaptive_pool(const Site& site) {
  const Args* sizes = site.arg("output_size").children();
  site.require(sizes == nullptr || sizes->size() == 2, "output_size needs 2 entries");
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
    add(full, {"full"});
    add(pow, {"pow"});
    add(cumulative, {"cumsum", "cumprod"});
    add(listed_dims, {"var", "std", "var_mean", "logsumexp"});
    add(prod, {"prod"});
    add(l1_loss, {"l1_loss"});
    add(adaptive_pool, {"adaptive_avg_pool2d"});
    add(scalars_fit, {"clamp_min", "clamp_max", "where", "masked_fill", "fill", "fill_diagonal", "index_fill",
                      "scatter", "index_add", "full_like", "new_full", "pad", "hardtanh", "linspace"});
    add(scalars_fit_math_type, {"lerp", "leaky_relu", "elu", "softplus", "softshrink", "addcmul", "addcdiv",
                                "threshold", "addmm", "baddbmm", "addmv"});
    add(listed_values, {"tensor", "choice"});
    return table;
  }();
  return kChecks;
}

// Most ops convert their result as they write it.
bool writes_without_converting(const Machine& machine, const Op& op, const Args& args) {
  constexpr std::array kOps = {"floor",       "ceil",       "round",     "trunc", "frac",
                               "neg",         "abs",        "sign",      "sgn",   "conj_physical",
                               "bitwise_not", "nan_to_num", "heaviside", "mm",    "bmm"};
  if (op.name.starts_with("clamp"))
    return !is_tensor(machine, args[1]) && !is_tensor(machine, args[op.params.size() - 1]);
  if (op.family == Family::Scan) return !args[op.find_param("dtype")].is_none();
  return std::find(kOps.begin(), kOps.end(), op.name) != kOps.end();
}

}  // namespace

void reject_dtype(const Op& op, DType dtype, const std::string& message) {
  constexpr std::pair<std::string_view, DTypeSet> kOnlyInPyTorch[] = {
      {"square", kBool},
      {"bucketize", kBool},
      {"clamp", kBool},
      {"clamp_min", kBool},
      {"clamp_max", kBool},
      {"trace", kHalves},
      {"complex", {DType::Float16}},
      {"view_as_complex", {DType::Float16}},
      {"linspace", kInts},
      {"hardtanh", kInts},
      {"l1_loss", kInts},
      {"conv1d", kInts},
      {"conv2d", kInts},
      {"max_pool2d", kInts},
      {"avg_pool2d", {DType::Int64}},
      {"gather", {DType::Int32}},
      {"scatter", {DType::Int32}},
      {"scatter_add", {DType::Int32}},
      {"scatter_reduce", {DType::Bool, DType::Int32}},
      {"nll_loss", {DType::UInt8}},
      {"cross_entropy", kFloats | DTypeSet{DType::UInt8}}};
  const auto lacks = [&](const auto& entry) {
    return entry.first == op.name && entry.second.contains(dtype);
  };
  if (is_complex(dtype) || std::any_of(std::begin(kOnlyInPyTorch), std::end(kOnlyInPyTorch), lacks)) {
    throw Unsupported("{} in the engine", message);
  }
  throw InvalidProgram(message);
}

void check_written_type(const Machine& machine, const Op& op, const Args& args, DType result,
                        DType destination) {
  if (result != destination &&
      (!can_cast(result, destination) || writes_without_converting(machine, op, args))) {
    throw InvalidProgram("{}: a {} result cannot be written to a {} tensor", op.name, name(result),
                         name(destination));
  }
}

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
