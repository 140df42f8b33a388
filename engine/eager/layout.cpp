#include "engine/eager/layout.h"

#include <algorithm>
#include <numeric>

#include "engine/core/error.h"
#include "engine/ir/machine.h"

namespace diverge::eager {
namespace {

// Times a size or a step, which are at most kMaxElements, this still fits 64 bits when summed over a rank.
constexpr int64_t kMaxStride = int64_t{1} << 30;

int existing_dim(const Tensor& tensor, int64_t dim) {
  if (tensor.rank() == 0) throw InvalidProgram("a 0-d tensor has no dimension {}", dim);
  return wrap_dim(dim, tensor.rank());
}

// The stride with which an operand moves along a dimension of the broadcast result.
int64_t broadcast_stride(const Tensor& operand, const Sizes& sizes, int64_t dim) {
  const int64_t own = dim - (static_cast<int>(sizes.size()) - operand.rank());
  return own < 0 || operand.sizes[own] != sizes[dim] ? 0 : operand.strides[own];
}

// Positive if dimension `a` belongs outside dimension `b`, negative if inside, and zero if no operand tells.
int compare_dims(const Sizes& sizes, std::span<const Tensor* const> operands, int64_t a, int64_t b) {
  for (const Tensor* operand : operands) {
    const int64_t stride_a = broadcast_stride(*operand, sizes, a);
    const int64_t stride_b = broadcast_stride(*operand, sizes, b);
    if (stride_a == 0 || stride_b == 0) continue;
    if (stride_a != stride_b) return stride_a > stride_b ? 1 : -1;
    if (sizes[a] > sizes[b]) return 1;
  }
  return 0;
}

}  // namespace

int64_t product(const Sizes& sizes, int first, int last) {
  return std::accumulate(sizes.begin() + first, sizes.begin() + last, int64_t{1}, std::multiplies());
}

Tensor restrided(const Tensor& tensor, Sizes sizes, Sizes strides, int64_t offset) {
  count_elements(sizes);
  if (offset > kMaxStride ||
      std::any_of(strides.begin(), strides.end(), [](int64_t s) { return s > kMaxStride; })) {
    throw Unsupported("the strides {} or the offset {} are above the limit", to_string(strides), offset);
  }
  return {.storage = tensor.storage,
          .dtype = tensor.dtype,
          .sizes = std::move(sizes),
          .strides = std::move(strides),
          .offset = offset};
}

Sizes broadcast_sizes(const Sizes& a, const Sizes& b) {
  if (a.size() < b.size()) return broadcast_sizes(b, a);
  Sizes sizes = a;
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& size = sizes[a.size() - b.size() + i];
    if (size != b[i] && size != 1 && b[i] != 1) {
      throw InvalidProgram("the sizes {} and {} do not broadcast", to_string(a), to_string(b));
    }
    if (size == 1) size = b[i];
  }
  return sizes;
}

Tensor broadcast_to(const Tensor& tensor, const Sizes& sizes) {
  if (broadcast_sizes(tensor.sizes, sizes) != sizes) {
    throw InvalidProgram("the sizes {} do not expand to {}", to_string(tensor.sizes), to_string(sizes));
  }
  Sizes strides(sizes.size());
  for (size_t dim = 0; dim < sizes.size(); ++dim) strides[dim] = broadcast_stride(tensor, sizes, dim);
  return restrided(tensor, sizes, std::move(strides), tensor.offset);
}

Tensor permuted(const Tensor& tensor, const Sizes& order) {
  Sizes sizes(order.size());
  Sizes strides(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    sizes[i] = tensor.sizes[order[i]];
    strides[i] = tensor.strides[order[i]];
  }
  return restrided(tensor, std::move(sizes), std::move(strides), tensor.offset);
}

Tensor moved_dim(const Tensor& tensor, int source, int destination) {
  Sizes order(tensor.rank());
  std::iota(order.begin(), order.end(), 0);
  if (source != destination) {
    order.erase(order.begin() + source);
    order.insert(order.begin() + destination, source);
  }
  return permuted(tensor, order);
}

Tensor unsqueezed(const Tensor& tensor, int dim) {
  Sizes sizes = tensor.sizes;
  Sizes strides = tensor.strides;
  strides.insert(strides.begin() + dim, dim < tensor.rank() ? sizes[dim] * strides[dim] : 1);
  sizes.insert(sizes.begin() + dim, 1);
  return restrided(tensor, std::move(sizes), std::move(strides), tensor.offset);
}

Tensor at_least_1d(const Tensor& tensor) { return tensor.rank() == 0 ? unsqueezed(tensor, 0) : tensor; }

Tensor select(const Tensor& tensor, int64_t dim, int64_t index) {
  dim = existing_dim(tensor, dim);
  Sizes sizes = tensor.sizes;
  Sizes strides = tensor.strides;
  if (index < -sizes[dim] || index >= sizes[dim]) {
    throw InvalidProgram("the index {} is out of range for size {}", index, sizes[dim]);
  }
  const int64_t offset = tensor.offset + (index < 0 ? index + sizes[dim] : index) * strides[dim];
  sizes.erase(sizes.begin() + dim);
  strides.erase(strides.begin() + dim);
  return restrided(tensor, std::move(sizes), std::move(strides), offset);
}

Tensor slice(const Tensor& tensor, int64_t dim, int64_t start, int64_t end, int64_t step) {
  dim = existing_dim(tensor, dim);
  if (step <= 0) throw InvalidProgram("the step of a slice must be positive");
  if (step > kMaxElements) throw Unsupported("the step {} is above the limit", step);
  Sizes sizes = tensor.sizes;
  Sizes strides = tensor.strides;
  start = std::clamp<int64_t>(start < 0 ? start + sizes[dim] : start, 0, sizes[dim]);
  end = std::clamp<int64_t>(end < 0 ? end + sizes[dim] : end, start, sizes[dim]);
  const int64_t offset = tensor.offset + start * strides[dim];
  sizes[dim] = (end - start + step - 1) / step;
  strides[dim] *= step;
  return restrided(tensor, std::move(sizes), std::move(strides), offset);
}

Tensor diagonal(const Tensor& tensor, int64_t offset, int64_t dim1, int64_t dim2) {
  dim1 = wrap_dim(dim1, tensor.rank());
  dim2 = wrap_dim(dim2, tensor.rank());
  if (dim1 == dim2) throw InvalidProgram("a diagonal needs two different dimensions");
  const int64_t first_row = -std::clamp<int64_t>(offset, -kMaxElements, 0);
  const int64_t first_column = std::clamp<int64_t>(offset, 0, kMaxElements);
  const int64_t length =
      std::max<int64_t>(std::min(tensor.sizes[dim1] - first_row, tensor.sizes[dim2] - first_column), 0);
  Sizes sizes;
  Sizes strides;
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    if (dim == dim1 || dim == dim2) continue;
    sizes.push_back(tensor.sizes[dim]);
    strides.push_back(tensor.strides[dim]);
  }
  sizes.push_back(length);
  strides.push_back(tensor.strides[dim1] + tensor.strides[dim2]);
  const int64_t skipped =
      length == 0 ? 0 : first_row * tensor.strides[dim1] + first_column * tensor.strides[dim2];
  return restrided(tensor, std::move(sizes), std::move(strides), tensor.offset + skipped);
}

Tensor as_strided(const Tensor& tensor, const Sizes& sizes, const Sizes& strides, int64_t offset) {
  if (sizes.size() != strides.size()) throw InvalidProgram("as_strided needs one stride for each size");
  if (offset < 0 || std::any_of(strides.begin(), strides.end(), [](int64_t stride) { return stride < 0; })) {
    throw InvalidProgram("as_strided takes no negative stride or offset");
  }
  Tensor view = restrided(tensor, sizes, strides, offset);
  if (view.numel() == 0) return view;
  int64_t last = offset;
  for (int dim = 0; dim < view.rank(); ++dim) last += (sizes[dim] - 1) * strides[dim];
  if (last >= tensor.storage->size / element_size(tensor.dtype)) {
    throw InvalidProgram("as_strided reaches element {}, which is outside the storage", last);
  }
  return view;
}

std::optional<Tensor> viewed_as(const Tensor& tensor, const Sizes& sizes) {
  if (tensor.numel() == 0 || tensor.rank() == 0) {
    return restrided(tensor, sizes, sizes == tensor.sizes ? tensor.strides : contiguous_strides(sizes),
                     tensor.offset);
  }
  // From the inside out, each run of evenly spaced elements has to be covered by whole new dimensions.
  Sizes strides(sizes.size());
  int next = static_cast<int>(sizes.size()) - 1;
  int64_t spacing = tensor.strides.back();
  int64_t run = 1;
  for (int dim = tensor.rank() - 1; dim >= 0; --dim) {
    run *= tensor.sizes[dim];
    if (dim > 0 && (tensor.sizes[dim - 1] == 1 || tensor.strides[dim - 1] == run * spacing)) continue;
    int64_t covered = 1;
    for (; next >= 0 && (covered < run || sizes[next] == 1); --next) {
      strides[next] = covered * spacing;
      covered *= sizes[next];
    }
    if (covered != run) return std::nullopt;
    if (dim > 0) spacing = tensor.strides[dim - 1];
    run = 1;
  }
  return restrided(tensor, sizes, std::move(strides), tensor.offset);
}

Tensor reshaped(const Tensor& tensor, const Sizes& sizes) {
  if (std::optional<Tensor> view = viewed_as(tensor, sizes)) return std::move(*view);
  return restrided(snapshot(tensor), sizes, contiguous_strides(sizes), 0);
}

Sizes strides_following(const Sizes& sizes, std::span<const Tensor* const> operands) {
  count_elements(sizes);
  const int rank = static_cast<int>(sizes.size());
  std::array<int, kMaxRank> order{};  // innermost first
  for (int i = 0; i < rank; ++i) order[i] = rank - 1 - i;
  // The comparison is no strict weak order, so the result depends on this being PyTorch's insertion sort.
  for (int i = 1; i < rank; ++i) {
    int moving = i;
    for (int other = i - 1; other >= 0; --other) {
      const int comparison = compare_dims(sizes, operands, order[other], order[moving]);
      if (comparison < 0) break;
      if (comparison == 0) continue;
      std::swap(order[other], order[moving]);
      moving = other;
    }
  }
  Sizes strides(rank);
  int64_t stride = 1;
  for (int i = 0; i < rank; ++i) {
    strides[order[i]] = stride;
    stride *= std::max<int64_t>(sizes[order[i]], 1);
  }
  return strides;
}

Sizes preserved_strides(const Tensor& tensor) {
  const Tensor* operands[] = {&tensor};
  return tensor.is_dense() ? tensor.strides : strides_following(tensor.sizes, operands);
}

Sizes channels_last_strides(const Sizes& sizes) {
  if (sizes.size() != 4) throw InvalidProgram("channels_last needs 4 dimensions, but got {}", sizes.size());
  return {sizes[1] * sizes[2] * sizes[3], 1, sizes[1] * sizes[3], sizes[1]};
}

bool repeats_elements(const Tensor& tensor) {
  if (tensor.numel() == 0) return false;
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    if (tensor.sizes[dim] > 1 && tensor.strides[dim] == 0) return true;
  }
  return false;
}

bool has_layout(const Tensor& tensor, const Sizes& strides) {
  for (int dim = 0; dim < tensor.rank(); ++dim) {
    if (tensor.sizes[dim] != 1 && tensor.strides[dim] != strides[dim]) return false;
  }
  return true;
}

}  // namespace diverge::eager
