#include "engine/eager/elements.h"

#include <cmath>
#include <cstring>

#include "engine/core/half.h"

namespace diverge::eager {
namespace {

// The element types that C++ lacks. A dtype view can put any byte into a bool tensor.
enum class BoolBits : uint8_t {};
enum class Float16Bits : uint16_t {};
enum class BFloat16Bits : uint16_t {};

template <class T>
constexpr bool kIsComplex = std::is_same_v<T, Complex> || std::is_same_v<T, std::complex<float>>;

template <class Body>
void with_element_type(DType dtype, Body body) {
  switch (dtype) {
    case DType::Bool: return body(BoolBits{});
    case DType::UInt8: return body(uint8_t{});
    case DType::Int8: return body(int8_t{});
    case DType::Int16: return body(int16_t{});
    case DType::Int32: return body(int32_t{});
    case DType::Int64: return body(int64_t{});
    case DType::Float16: return body(Float16Bits{});
    case DType::BFloat16: return body(BFloat16Bits{});
    case DType::Float32: return body(float{});
    case DType::Float64: return body(double{});
    case DType::Complex64: return body(std::complex<float>{});
    case DType::Complex128: return body(Complex{});
  }
}

template <class To, class From>
To cast(From value) {
  if constexpr (std::is_same_v<From, BoolBits>) {
    return cast<To>(value == BoolBits{} ? 0 : 1);
  } else if constexpr (std::is_same_v<From, Float16Bits>) {
    return cast<To>(from_float16(static_cast<uint16_t>(value)));
  } else if constexpr (std::is_same_v<From, BFloat16Bits>) {
    return cast<To>(from_bfloat16(static_cast<uint16_t>(value)));
  } else if constexpr (std::is_same_v<To, BoolBits>) {
    return static_cast<BoolBits>(value != From{});
  } else if constexpr (kIsComplex<To> && kIsComplex<From>) {
    return To(value);
  } else if constexpr (kIsComplex<To>) {
    return To(static_cast<typename To::value_type>(value));
  } else if constexpr (kIsComplex<From>) {
    return cast<To>(value.real());
  } else if constexpr (std::is_same_v<To, Float16Bits>) {
    return Float16Bits{to_float16(static_cast<float>(value))};
  } else if constexpr (std::is_same_v<To, BFloat16Bits>) {
    return BFloat16Bits{to_bfloat16(static_cast<float>(value))};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    // C++ leaves the result outside the range undefined; this is what x86 gives.
    return static_cast<To>(std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : INT64_MIN);
  } else {
    return static_cast<To>(value);
  }
}

template <class T>
void fill_with(const Tensor& tensor, T value) {
  store(tensor, std::vector<T>(tensor.numel(), value));
}

}  // namespace

template <class T>
std::vector<T> load(const Tensor& tensor) {
  std::vector<T> values(tensor.numel());
  if (tensor.is_zero()) return values;
  const std::byte* bytes = tensor.storage->bytes.get();
  const Sizes offsets = tensor.is_contiguous() ? Sizes{} : element_offsets(tensor);
  with_element_type(tensor.dtype, [&](auto element) {
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t offset = offsets.empty() ? tensor.offset + i : offsets[i];
      std::memcpy(&element, bytes + offset * sizeof element, sizeof element);
      values[i] = cast<T>(element);
    }
  });
  return values;
}

template <class T>
void store(const Tensor& tensor, const std::vector<T>& values) {
  std::byte* bytes = tensor.storage->bytes.get();
  const Sizes offsets = tensor.is_contiguous() ? Sizes{} : element_offsets(tensor);
  with_element_type(tensor.dtype, [&](auto element) {
    for (size_t i = 0; i < values.size(); ++i) {
      const int64_t offset = offsets.empty() ? tensor.offset + i : offsets[i];
      element = cast<decltype(element)>(values[i]);
      std::memcpy(bytes + offset * sizeof element, &element, sizeof element);
    }
  });
}

template std::vector<int64_t> load(const Tensor&);
template std::vector<double> load(const Tensor&);
template std::vector<Complex> load(const Tensor&);
template void store(const Tensor&, const std::vector<int64_t>&);
template void store(const Tensor&, const std::vector<double>&);
template void store(const Tensor&, const std::vector<Complex>&);

void copy_elements(const Tensor& destination, const Tensor& source) {
  if (destination.numel() == 0) return;
  if (destination.dtype != source.dtype) {
    with_wide_type(source.dtype, [&]<class T>(T) { store(destination, load<T>(source)); });
    return;
  }
  if (source.is_zero() || !source.is_contiguous() || source.storage == destination.storage) {
    copy_elements(destination, snapshot(source));
    return;
  }
  const int size = element_size(source.dtype);
  const std::byte* next = source.data();
  if (destination.is_contiguous()) {
    std::memcpy(destination.data(), next, source.numel() * size);
    return;
  }
  for (int64_t offset : element_offsets(destination)) {
    std::memcpy(destination.storage->bytes.get() + offset * size, next, size);
    next += size;
  }
}

Tensor convert(const Tensor& tensor, DType dtype) {
  if (tensor.dtype == dtype) return snapshot(tensor);
  Tensor result = allocate(dtype, tensor.sizes);
  copy_elements(result, tensor);
  return result;
}

void fill(const Tensor& tensor, const Arg& scalar) {
  if (scalar.is<int64_t>()) {
    fill_with(tensor, scalar.integer());
  } else {
    fill_with(tensor, scalar.number());
  }
}

Tensor scalar_tensor(const Arg& scalar, DType dtype) {
  Tensor result = allocate(dtype, {});
  fill(result, scalar);
  return result;
}

double round_to(DType dtype, double value) {
  switch (dtype) {
    case DType::Float16: return cast<double>(cast<Float16Bits>(value));
    case DType::BFloat16: return cast<double>(cast<BFloat16Bits>(value));
    case DType::Float32: return static_cast<float>(value);
    default: return value;
  }
}

}  // namespace diverge::eager
