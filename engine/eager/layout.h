// Sizes and strides: broadcasting, the layout of new tensors, and the views that kernels are built from.
#pragma once

#include <optional>
#include <span>

#include "engine/core/tensor.h"

namespace diverge::eager {

using Tensors = std::vector<Tensor>;

// The same memory under other sizes and strides. For a kernel's own use: it does not know its base.
// Throws Unsupported for strides or an offset so large that arithmetic on them could overflow.
Tensor restrided(const Tensor& tensor, Sizes sizes, Sizes strides, int64_t offset);

// Both throw InvalidProgram for sizes that do not broadcast.
Sizes broadcast_sizes(const Sizes& a, const Sizes& b);
Tensor broadcast_to(const Tensor& tensor, const Sizes& sizes);

// Dimension i of the result is dimension order[i] of the tensor.
Tensor permuted(const Tensor& tensor, const Sizes& order);
Tensor moved_dim(const Tensor& tensor, int source, int destination);
Tensor unsqueezed(const Tensor& tensor, int dim);
// The tensor itself, or its one element as a vector.
Tensor at_least_1d(const Tensor& tensor);

// These three check their arguments, and take them as the ops of the same names do.
Tensor select(const Tensor& tensor, int64_t dim, int64_t index);
Tensor slice(const Tensor& tensor, int64_t dim, int64_t start, int64_t end, int64_t step = 1);
Tensor diagonal(const Tensor& tensor, int64_t offset, int64_t dim1, int64_t dim2);
// Checks that the view stays inside the storage.
Tensor as_strided(const Tensor& tensor, const Sizes& sizes, const Sizes& strides, int64_t offset);

// A view with other sizes and as many elements, if the strides allow one.
std::optional<Tensor> viewed_as(const Tensor& tensor, const Sizes& sizes);
// Such a view, or else a copy.
Tensor reshaped(const Tensor& tensor, const Sizes& sizes);

// Dense strides for a result of `sizes`, in the order of dimensions that the operands have in memory. The
// first operand that tells two dimensions apart decides.
Sizes strides_following(const Sizes& sizes, std::span<const Tensor* const> operands);
// The strides of preserve_format.
Sizes preserved_strides(const Tensor& tensor);
// For four dimensions.
Sizes channels_last_strides(const Sizes& sizes);
// Whether the tensor has these strides wherever a stride matters.
bool has_layout(const Tensor& tensor, const Sizes& strides);
// Whether a dimension is expanded, which is the only overlap within a tensor that PyTorch looks for.
bool repeats_elements(const Tensor& tensor);

// The product of sizes[first], ..., sizes[last - 1].
int64_t product(const Sizes& sizes, int first, int last);

}  // namespace diverge::eager
