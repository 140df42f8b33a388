// Strided tensors on shared storage. A Tensor is a description of memory: copying one makes an alias.
// Nothing here computes; the element accessors are for judges, generators and tests, not for kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "engine/core/dtype.h"

namespace diverge {

using Sizes = std::vector<int64_t>;

// Allocating more than this throws Unsupported, before any memory is taken.
inline constexpr int64_t kMaxElements = int64_t{1} << 28;
inline constexpr int kMaxRank = 16;

struct Storage {
  std::unique_ptr<std::byte[]> bytes;  // null behind a zero tensor
  int64_t size = 0;                    // in bytes
};

// What a program has told the compiler about one dimension of an argument.
enum class Mark : uint8_t { None, Static, MaybeDynamic, Dynamic, Unbacked };

struct Tensor {
  std::shared_ptr<Storage> storage;
  DType dtype = DType::Float32;
  Sizes sizes;
  Sizes strides;       // in elements
  int64_t offset = 0;  // in elements
  bool requires_grad = false;
  std::shared_ptr<const Tensor> base;  // what this is a view of; a base is never a view itself
  std::shared_ptr<const Tensor> twin;  // the second component, if this is a wrapper subclass
  std::vector<Mark> marks;             // empty, or one for each dimension

  int rank() const { return static_cast<int>(sizes.size()); }
  int64_t numel() const;
  // A zero tensor has no memory, reads as zeros, and cannot be written.
  bool is_zero() const { return storage->bytes == nullptr; }
  bool is_contiguous() const;
  // Whether the elements fill a block of memory exactly, in some order of the dimensions.
  bool is_dense() const;

  // The first element. Not for zero tensors.
  std::byte* data() const { return storage->bytes.get() + offset * element_size(dtype); }
};

// What a function takes and returns: None, a Python scalar or a tensor.
using Value = std::variant<std::monostate, bool, int64_t, double, Tensor>;

// Throws InvalidProgram for a negative size, and Unsupported beyond the limits above.
int64_t count_elements(const Sizes& sizes);
Sizes contiguous_strides(const Sizes& sizes);

// New tensors on storage of their own, filled with zero bytes.
Tensor allocate(DType dtype, const Sizes& sizes);
Tensor allocate(DType dtype, const Sizes& sizes, const Sizes& strides);
Tensor zero_tensor(DType dtype, const Sizes& sizes);

// The position of every element in storage, in elements, in row-major order of the indices.
std::vector<int64_t> element_offsets(const Tensor& tensor);

// A contiguous copy of the first component's elements, bit for bit.
Tensor snapshot(const Tensor& tensor);

// Elements in row-major order. A complex element is two numbers: real part, then imaginary part.
std::vector<double> read_doubles(const Tensor& tensor);
void write_doubles(const Tensor& tensor, const std::vector<double>& values);
// For bool and integer tensors, whose values a double may not hold.
std::vector<int64_t> read_integers(const Tensor& tensor);
void write_integers(const Tensor& tensor, const std::vector<int64_t>& values);

// "[2, 3]"
std::string to_string(const Sizes& sizes);

}  // namespace diverge
