#include "engine/core/tensor.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "engine/core/element_limit.h"
#include "engine/core/error.h"
#include "engine/core/half.h"

namespace diverge {
namespace {

thread_local int64_t element_limit = kMaxElements;

template <class T>
T load(const std::byte* at) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return value;
}

template <class T>
void store(std::byte* at, T value) {
  std::memcpy(at, &value, sizeof value);
}

int64_t load_integer(const std::byte* at, DType dtype) {
  switch (dtype) {
    case DType::Bool: return load<uint8_t>(at) != 0 ? 1 : 0;
    case DType::UInt8: return load<uint8_t>(at);
    case DType::Int8: return load<int8_t>(at);
    case DType::Int16: return load<int16_t>(at);
    case DType::Int32: return load<int32_t>(at);
    case DType::Int64: return load<int64_t>(at);
    default: throw InternalError("{} is not an integer type", name(dtype));
  }
}

void store_integer(std::byte* at, DType dtype, int64_t value) {
  switch (dtype) {
    case DType::Bool: return store<uint8_t>(at, value != 0 ? 1 : 0);
    case DType::UInt8:
    case DType::Int8: return store(at, static_cast<uint8_t>(value));
    case DType::Int16: return store(at, static_cast<int16_t>(value));
    case DType::Int32: return store(at, static_cast<int32_t>(value));
    case DType::Int64: return store(at, value);
    default: throw InternalError("{} is not an integer type", name(dtype));
  }
}

double load_real(const std::byte* at, DType dtype) {
  switch (dtype) {
    case DType::Float16: return from_float16(load<uint16_t>(at));
    case DType::BFloat16: return from_bfloat16(load<uint16_t>(at));
    case DType::Float32: return load<float>(at);
    case DType::Float64: return load<double>(at);
    default: return static_cast<double>(load_integer(at, dtype));
  }
}

void store_real(std::byte* at, DType dtype, double value) {
  switch (dtype) {
    case DType::Float16: return store(at, to_float16(static_cast<float>(value)));
    case DType::BFloat16: return store(at, to_bfloat16(static_cast<float>(value)));
    case DType::Float32: return store(at, static_cast<float>(value));
    case DType::Float64: return store(at, value);
    case DType::Bool: return store_integer(at, dtype, value != 0 ? 1 : 0);
    default:
      return store_integer(at, dtype, std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : INT64_MIN);
  }
}

// Calls `visit` with the address of every real number in the tensor, in row-major order.
template <class Visit>
void for_each_number(const Tensor& tensor, Visit visit) {
  const int size = element_size(tensor.dtype);
  const bool complex = is_complex(tensor.dtype);
  for (int64_t offset : element_offsets(tensor)) {
    std::byte* at = tensor.storage->bytes.get() + offset * size;
    visit(at);
    if (complex) visit(at + size / 2);
  }
}

}  // namespace

int64_t Tensor::numel() const {
  int64_t count = 1;
  for (int64_t size : sizes) count *= size;
  return count;
}

bool Tensor::is_contiguous() const {
  if (numel() == 0) return true;
  int64_t expected = 1;
  for (int dim = rank() - 1; dim >= 0; --dim) {
    if (sizes[dim] != 1 && strides[dim] != expected) return false;
    expected *= sizes[dim];
  }
  return true;
}

bool Tensor::is_dense() const {
  if (is_contiguous()) return true;
  std::vector<int> order(rank());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int a, int b) { return strides[a] < strides[b]; });
  int64_t expected = 1;
  for (int dim : order) {
    if (sizes[dim] != 1 && strides[dim] != expected) return false;
    expected *= sizes[dim];
  }
  return true;
}

ElementLimit::ElementLimit(int64_t elements) : outer_(std::exchange(element_limit, elements)) {}
ElementLimit::~ElementLimit() { element_limit = outer_; }

int64_t count_elements(const Sizes& sizes) {
  if (sizes.size() > kMaxRank) throw Unsupported("rank {} is above the limit of {}", sizes.size(), kMaxRank);
  // Empty dimensions count as one towards the limit, so that strides cannot overflow either.
  int64_t bound = 1;
  int64_t count = 1;
  for (int64_t size : sizes) {
    if (size < 0) throw InvalidProgram("the sizes {} have a negative dimension", to_string(sizes));
    if (size > element_limit || (bound *= std::max<int64_t>(size, 1)) > element_limit) {
      throw Unsupported("the sizes {} are above the limit of {} elements", to_string(sizes), element_limit);
    }
    count *= size;
  }
  return count;
}

Sizes contiguous_strides(const Sizes& sizes) {
  count_elements(sizes);
  Sizes strides(sizes.size());
  int64_t stride = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    strides[dim] = stride;
    stride *= std::max<int64_t>(sizes[dim], 1);
  }
  return strides;
}

Tensor allocate(DType dtype, const Sizes& sizes) { return allocate(dtype, sizes, contiguous_strides(sizes)); }

Tensor allocate(DType dtype, const Sizes& sizes, const Sizes& strides) {
  int64_t extent = 0;
  if (count_elements(sizes) > 0) {
    extent = 1;
    for (size_t dim = 0; dim < sizes.size(); ++dim) {
      if (strides[dim] < 0) throw InvalidProgram("the strides {} have a negative entry", to_string(strides));
      if (strides[dim] > kMaxElements || (extent += (sizes[dim] - 1) * strides[dim]) > kMaxElements) {
        throw Unsupported("the strides {} are above the limit of {} elements", to_string(strides),
                          kMaxElements);
      }
    }
  }
  const int64_t size = extent * element_size(dtype);
  auto storage = std::make_shared<Storage>(Storage{std::make_unique<std::byte[]>(size), size});
  return {.storage = std::move(storage), .dtype = dtype, .sizes = sizes, .strides = strides};
}

Tensor zero_tensor(DType dtype, const Sizes& sizes) {
  auto storage = std::make_shared<Storage>(Storage{nullptr, count_elements(sizes) * element_size(dtype)});
  return {
      .storage = std::move(storage), .dtype = dtype, .sizes = sizes, .strides = contiguous_strides(sizes)};
}

std::vector<int64_t> element_offsets(const Tensor& tensor) {
  std::vector<int64_t> offsets(count_elements(tensor.sizes));
  if (offsets.empty()) return offsets;
  offsets[0] = tensor.offset;
  int64_t filled = 1;
  for (int dim = tensor.rank() - 1; dim >= 0; --dim) {
    const int64_t end = filled * tensor.sizes[dim];
    for (int64_t i = filled; i < end; ++i) offsets[i] = offsets[i - filled] + tensor.strides[dim];
    filled = end;
  }
  return offsets;
}

Tensor snapshot(const Tensor& tensor) {
  Tensor copy = allocate(tensor.dtype, tensor.sizes);
  if (tensor.is_zero() || copy.storage->size == 0) return copy;
  if (tensor.is_contiguous()) {
    std::memcpy(copy.data(), tensor.data(), copy.storage->size);
    return copy;
  }
  const int size = element_size(tensor.dtype);
  std::byte* next = copy.data();
  for (int64_t offset : element_offsets(tensor)) {
    std::memcpy(next, tensor.storage->bytes.get() + offset * size, size);
    next += size;
  }
  return copy;
}

std::vector<double> read_doubles(const Tensor& tensor) {
  std::vector<double> values(tensor.numel() * (is_complex(tensor.dtype) ? 2 : 1));
  if (tensor.is_zero()) return values;
  const DType real = real_type(tensor.dtype);
  auto next = values.begin();
  for_each_number(tensor, [&](const std::byte* at) { *next++ = load_real(at, real); });
  return values;
}

void write_doubles(const Tensor& tensor, const std::vector<double>& values) {
  const DType real = real_type(tensor.dtype);
  size_t next = 0;
  for_each_number(tensor, [&](std::byte* at) { store_real(at, real, values.at(next++)); });
}

std::vector<int64_t> read_integers(const Tensor& tensor) {
  std::vector<int64_t> values(tensor.numel());
  if (tensor.is_zero()) return values;
  auto next = values.begin();
  for_each_number(tensor, [&](const std::byte* at) { *next++ = load_integer(at, tensor.dtype); });
  return values;
}

void write_integers(const Tensor& tensor, const std::vector<int64_t>& values) {
  size_t next = 0;
  for_each_number(tensor, [&](std::byte* at) { store_integer(at, tensor.dtype, values.at(next++)); });
}

std::string to_string(const Sizes& sizes) {
  std::string text = "[";
  for (int64_t size : sizes) text += (text.size() > 1 ? ", " : "") + std::to_string(size);
  return text + "]";
}

}  // namespace diverge
