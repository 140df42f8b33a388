#include "engine/core/dtype.h"

#include <algorithm>

#include "engine/core/error.h"

namespace diverge {
namespace {

struct Description {
  std::string_view name, short_name, c_name;
  int size;
};

constexpr std::array<Description, kDTypes.size()> kDescriptions = {{
    {"bool", "b8", "bool", 1},
    {"uint8", "u8", "byte", 1},
    {"int8", "i8", "char", 1},
    {"int16", "i16", "short", 2},
    {"int32", "i32", "int", 4},
    {"int64", "i64", "long", 8},
    {"float16", "f16", "half", 2},
    {"bfloat16", "bf16", "bfloat16", 2},
    {"float32", "f32", "float", 4},
    {"float64", "f64", "double", 8},
    {"complex64", "c64", "cfloat", 8},
    {"complex128", "c128", "cdouble", 16},
}};

const Description& describe(DType dtype) { return kDescriptions[static_cast<int>(dtype)]; }

int category(DType dtype) { return is_complex(dtype) ? 3 : is_float(dtype) ? 2 : is_integer(dtype) ? 1 : 0; }

DType complex_type(DType real) {
  if (real == DType::Float16) throw Unsupported("the engine has no complex32");
  return real == DType::Float64 ? DType::Complex128 : DType::Complex64;
}

std::optional<DType> combine_tiers(std::optional<DType> higher, std::optional<DType> lower) {
  if (!higher) return lower;
  if (!lower || category(*lower) <= category(*higher)) return higher;
  if (is_complex(*lower) && is_float(*higher)) return complex_type(*higher);
  return promote(*higher, *lower);
}

}  // namespace

int element_size(DType dtype) { return describe(dtype).size; }

std::string_view name(DType dtype) { return describe(dtype).name; }

std::optional<DType> parse_dtype(std::string_view text) {
  constexpr std::string_view kModule = "torch.";
  if (text.starts_with(kModule)) text.remove_prefix(kModule.size());
  for (DType dtype : kDTypes) {
    const Description& entry = describe(dtype);
    if (text == entry.name || text == entry.short_name || text == entry.c_name) return dtype;
  }
  return std::nullopt;
}

DType real_type(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::Complex64 ? DType::Float32 : DType::Float64;
}

DType math_type(DType dtype) { return kHalves.contains(dtype) ? DType::Float32 : dtype; }

bool can_cast(DType from, DType to) { return category(from) <= category(to); }

DType promote(DType a, DType b) {
  const DType low = std::min(a, b);
  const DType high = std::max(a, b);
  if (low == DType::UInt8 && high == DType::Int8) return DType::Int16;
  if (low == DType::Float16 && high == DType::BFloat16) return DType::Float32;
  if (low == DType::Float64 && high == DType::Complex64) return DType::Complex128;
  return high;
}

DType promote(std::span<const OperandType> operands) {
  std::array<std::optional<DType>, 3> by_tier;
  for (auto [dtype, tier] : operands) {
    if (tier == Tier::Scalar && dtype == DType::Float64) dtype = DType::Float32;
    std::optional<DType>& so_far = by_tier[static_cast<int>(tier)];
    so_far = so_far ? promote(*so_far, dtype) : dtype;
  }
  return combine_tiers(by_tier[2], combine_tiers(by_tier[1], by_tier[0])).value_or(DType::Float32);
}

}  // namespace diverge
