// Element types, sets of them, and PyTorch's type promotion.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

namespace diverge {

enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Complex64,
  Complex128,
};

inline constexpr std::array kDTypes = {DType::Bool,    DType::UInt8,   DType::Int8,      DType::Int16,
                                       DType::Int32,   DType::Int64,   DType::Float16,   DType::BFloat16,
                                       DType::Float32, DType::Float64, DType::Complex64, DType::Complex128};

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> members) {
    for (DType member : members) bits_ |= bit(member);
  }
  constexpr bool contains(DType dtype) const { return (bits_ & bit(dtype)) != 0; }
  constexpr bool empty() const { return bits_ == 0; }
  constexpr DTypeSet operator|(DTypeSet other) const { return from_bits(bits_ | other.bits_); }
  constexpr DTypeSet operator&(DTypeSet other) const { return from_bits(bits_ & other.bits_); }
  constexpr DTypeSet operator-(DTypeSet other) const { return from_bits(bits_ & ~other.bits_); }
  constexpr bool operator==(const DTypeSet&) const = default;

 private:
  static constexpr uint32_t bit(DType dtype) { return 1U << static_cast<int>(dtype); }
  static constexpr DTypeSet from_bits(uint32_t bits) {
    DTypeSet set;
    set.bits_ = bits;
    return set;
  }
  uint32_t bits_ = 0;
};

inline constexpr DTypeSet kBool = {DType::Bool};
inline constexpr DTypeSet kInts = {DType::UInt8, DType::Int8, DType::Int16, DType::Int32, DType::Int64};
inline constexpr DTypeSet kHalves = {DType::Float16, DType::BFloat16};
inline constexpr DTypeSet kFloats = kHalves | DTypeSet{DType::Float32, DType::Float64};
inline constexpr DTypeSet kComplex = {DType::Complex64, DType::Complex128};
inline constexpr DTypeSet kNumbers = kInts | kFloats;
inline constexpr DTypeSet kReals = kBool | kNumbers;
inline constexpr DTypeSet kAllTypes = kReals | kComplex;

constexpr bool is_integer(DType dtype) { return kInts.contains(dtype); }
constexpr bool is_float(DType dtype) { return kFloats.contains(dtype); }
constexpr bool is_complex(DType dtype) { return kComplex.contains(dtype); }
// Whether arithmetic on the type rounds, which is also whether it can carry a gradient.
constexpr bool is_inexact(DType dtype) { return is_float(dtype) || is_complex(dtype); }

int element_size(DType dtype);

// PyTorch's name, without "torch.".
std::string_view name(DType dtype);

// Accepts "f32", "float32", "float" and "torch.float32" alike.
std::optional<DType> parse_dtype(std::string_view text);

// The type of a complex number's components; any other type is its own.
DType real_type(DType dtype);

// The type that arithmetic on `dtype` is carried out in: float32 for the half types, else `dtype`.
DType math_type(DType dtype);

// Whether a result of type `from` may be written to a tensor of type `to` by an in-place or out= op.
bool can_cast(DType from, DType to);

DType promote(DType a, DType b);

// A lower tier takes part in promotion only when its category (bool, integer, float, complex) is higher.
enum class Tier : uint8_t { Scalar, ZeroDim, Dimensioned };

// Python scalars have the types Bool, Int64 and Float64; the last promotes as float32.
struct OperandType {
  DType dtype;
  Tier tier;
};

DType promote(std::span<const OperandType> operands);

}  // namespace diverge
