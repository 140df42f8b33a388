// Ops whose results share the storage of their first operand.
#include <algorithm>
#include <numeric>

#include "engine/eager/kernel.h"

namespace diverge::eager {
namespace {

// Records that `view` is one of the call's first operand.
Tensor derived(const Call& call, Tensor view) {
  const Tensor& input = call.tensor(0);
  view.base = input.base ? input.base : std::make_shared<const Tensor>(input);
  return view;
}

Kernel view_kernel(Tensor (*make_view)(const Call&, const Tensor&)) {
  return [make_view](const Call& call) { return derived(call, make_view(call, call.tensor(0))); };
}

Tensor alias(const Tensor& tensor) { return restrided(tensor, tensor.sizes, tensor.strides, tensor.offset); }

// `sizes` with a -1 replaced by what makes `count` elements.
Sizes infer_sizes(const Call& call, Sizes sizes, int64_t count) {
  const auto unknown = std::find(sizes.begin(), sizes.end(), -1);
  if (unknown != sizes.end()) {
    *unknown = 1;
    const int64_t known = count_elements(sizes);
    call.require(known != 0, "a size of -1 is ambiguous beside a size of 0");
    *unknown = count / known;
  }
  if (count_elements(sizes) != count) call.reject(fmt::format("the sizes do not make {} elements", count));
  return sizes;
}

Tensor view_or_reject(const Call& call, const Sizes& sizes) {
  std::optional<Tensor> view = viewed_as(call.tensor(0), sizes);
  call.require(view.has_value(), "the strides allow no view of these sizes");
  return std::move(*view);
}

Tensor view(const Call& call, const Tensor& input) {
  return view_or_reject(call, infer_sizes(call, call[1].integers(), input.numel()));
}

Tensor view_or_copy(const Call& call, const Sizes& sizes) {
  Tensor result = reshaped(call.tensor(0), sizes);
  return result.storage == call.tensor(0).storage ? derived(call, std::move(result)) : result;
}

Tensor reshape(const Call& call) {
  return view_or_copy(call, infer_sizes(call, call[1].integers(), call.tensor(0).numel()));
}

Results flatten(const Call& call) {
  const int first = call.dim(1);
  const int last = call.dim(2);
  call.require(first <= last, "start_dim cannot come after end_dim");
  Sizes sizes = call.tensor(0).sizes;
  if (sizes.empty()) return view_or_copy(call, {1});
  if (first == last) return call[0];
  sizes[first] = product(sizes, first, last + 1);
  sizes.erase(sizes.begin() + first + 1, sizes.begin() + last + 1);
  return view_or_copy(call, sizes);
}

Tensor unflatten(const Call& call, const Tensor& input) {
  const int dim = call.dim(1);
  call.require(input.rank() > 0 && !call[2].list().empty(), "the input and the sizes need a dimension each");
  const Sizes parts = infer_sizes(call, call[2].integers(), input.sizes[dim]);
  Sizes sizes = input.sizes;
  sizes.insert(sizes.erase(sizes.begin() + dim), parts.begin(), parts.end());
  return view_or_reject(call, sizes);
}

Tensor squeeze(const Call& call, const Tensor& input) {
  const int only = call.has(1) ? call.dim(1) : -1;
  Sizes kept;
  for (int dim = 0; dim < input.rank(); ++dim) {
    if (input.sizes[dim] != 1 || (call.has(1) && dim != only)) kept.push_back(dim);
  }
  return permuted(input, kept);
}

Tensor unsqueeze(const Call& call, const Tensor& input) {
  return unsqueezed(input, wrap_dim(call[1].integer(), input.rank() + 1));
}

Tensor permute(const Call& call, const Tensor& input) {
  const Sizes order = call.dims(1);
  call.require(order.size() == input.rank(), "every dimension must be listed");
  return permuted(input, order);
}

Tensor swapped(const Tensor& input, int a, int b) {
  Tensor result = alias(input);
  if (a != b) {
    std::swap(result.sizes[a], result.sizes[b]);
    std::swap(result.strides[a], result.strides[b]);
  }
  return result;
}

Tensor transpose(const Call& call, const Tensor& input) { return swapped(input, call.dim(1), call.dim(2)); }

Tensor transpose_matrix(const Call& call, const Tensor& input) {
  call.require(input.rank() <= 2, "the input has more than 2 dimensions");
  return swapped(input, 0, input.rank() == 2 ? 1 : 0);
}

Tensor movedim(const Call& call, const Tensor& input) { return moved_dim(input, call.dim(1), call.dim(2)); }

Tensor expand_to(const Call& call, const Tensor& input, Sizes sizes) {
  const int added = static_cast<int>(sizes.size()) - input.rank();
  call.require(added >= 0, "there are fewer sizes than dimensions");
  for (int dim = 0; dim < input.rank(); ++dim) {
    if (sizes[added + dim] == -1) sizes[added + dim] = input.sizes[dim];
  }
  Tensor result = broadcast_to(input, sizes);
  // A new dimension that stays at size 1 gets the stride that unsqueeze would give it.
  for (int dim = added - 1; dim >= 0 && input.rank() > 0; --dim) {
    if (sizes[dim] == 1) result.strides[dim] = sizes[dim + 1] * result.strides[dim + 1];
  }
  return result;
}

Tensor expand(const Call& call, const Tensor& input) { return expand_to(call, input, call[1].integers()); }
Tensor expand_as(const Call& call, const Tensor& input) {
  return expand_to(call, input, call.tensor(1).sizes);
}

Tensor select_view(const Call& call, const Tensor& input) {
  return select(input, call[1].integer(), call[2].integer());
}

Tensor slice_view(const Call& call, const Tensor& input) {
  return slice(input, call[1].integer(), call.integer_or(2, 0), call.integer_or(3, INT64_MAX),
               call[4].integer());
}

Tensor diagonal_view(const Call& call, const Tensor& input) {
  return diagonal(input, call[1].integer(), call[2].integer(), call[3].integer());
}

Tensor as_strided_view(const Call& call, const Tensor& input) {
  return as_strided(input, call[1].integers(), call[2].integers(), call.integer_or(3, input.offset));
}

// The size of the first operand along the dimension at `position`.
int64_t size_along(const Call& call, int position) {
  call.require(call.tensor(0).rank() > 0, "the input needs a dimension");
  return call.tensor(0).sizes[call.dim(position)];
}

Tensor narrow(const Call& call, const Tensor& input) {
  const int64_t size = size_along(call, 1);
  int64_t start = call[2].integer();
  const int64_t length = call[3].integer();
  call.require(start >= -size && start <= size, "the start is out of range");
  if (start < 0) start += size;
  call.require(length >= 0 && length <= size - start, "the length is out of range");
  return slice(input, call.dim(1), start, start + length);
}

Tensor unfold(const Call& call, const Tensor& input) {
  const int dim = call.dim(1);
  const int64_t window = call[2].integer();
  const int64_t step = call[3].integer();
  const Tensor source = at_least_1d(input);
  call.require(window >= 0 && window <= source.sizes[dim], "the size is out of range");
  Tensor starts = slice(source, dim, 0, INT64_MAX, step);
  if (input.rank() == 0) return restrided(input, {window}, {1}, input.offset);
  starts.sizes[dim] = (input.sizes[dim] - window) / step + 1;
  starts.sizes.push_back(window);
  starts.strides.push_back(input.strides[dim]);
  return alias(starts);
}

Tensors pieces(const Call& call, const Sizes& lengths) {
  Tensors results;
  int64_t start = 0;
  for (int64_t length : lengths) {
    call.require(length >= 0 && length <= size_along(call, 2) - start, "a size is out of range");
    results.push_back(derived(call, slice(call.tensor(0), call.dim(2), start, start + length)));
    start += length;
  }
  call.require(start == size_along(call, 2), "the sizes do not add up to the dimension");
  return results;
}

// A result for each piece is a Ref and a Tensor, so far fewer fit in memory than elements do.
void limit_pieces(int64_t count) {
  constexpr int64_t kMaxPieces = 1 << 16;
  if (count > kMaxPieces) throw Unsupported("{} results are above the limit of {}", count, kMaxPieces);
}

Tensors equal_pieces(const Call& call, int64_t length) {
  const int64_t size = size_along(call, 2);
  call.require(length > 0 || (length == 0 && size == 0), "the split size must be positive");
  if (size == 0) return pieces(call, {0});
  limit_pieces(size / length);
  Sizes lengths(size / length, length);
  if (size % length != 0) lengths.push_back(size % length);
  return pieces(call, lengths);
}

Tensors split(const Call& call) {
  return call[1].is<Args>() ? pieces(call, call[1].integers()) : equal_pieces(call, call[1].integer());
}

Tensors chunk(const Call& call) {
  const int64_t chunks = call[1].integer();
  const int64_t size = size_along(call, 2);
  call.require(chunks > 0, "the number of chunks must be positive");
  if (size > 0) return equal_pieces(call, (size - 1) / chunks + 1);
  limit_pieces(chunks);
  return pieces(call, Sizes(chunks, 0));
}

Tensors unbind(const Call& call) {
  const int64_t size = size_along(call, 1);
  limit_pieces(size);
  Tensors results;
  for (int64_t i = 0; i < size; ++i) results.push_back(derived(call, select(call.tensor(0), call.dim(1), i)));
  return results;
}

// The same bytes as another dtype. The last dimension makes up for a different element size.
Tensor reinterpreted(const Call& call, const Tensor& input, DType dtype) {
  Tensor result = alias(input);
  result.dtype = dtype;
  const int old_size = element_size(input.dtype);
  const int new_size = element_size(dtype);
  if (old_size == new_size) return result;
  call.require(input.rank() > 0 && input.strides.back() == 1, "the last dimension must have stride 1");
  const auto rescale = [&](int64_t& count) {
    call.require(count * old_size % new_size == 0,
                 "the last size, the strides and the offset must be whole elements");
    count = count * old_size / new_size;
  };
  rescale(result.sizes.back());
  rescale(result.offset);
  std::for_each(result.strides.begin(), result.strides.end() - 1, rescale);
  return alias(result);
}

Tensor view_as_real(const Call& call, const Tensor& input) {
  return reinterpreted(call, unsqueezed(input, input.rank()), real_type(input.dtype));
}

Tensor view_as_complex(const Call& call, const Tensor& input) {
  call.require(input.rank() > 0 && input.sizes.back() == 2, "the last dimension must have size 2");
  const DType dtype = input.dtype == DType::Float32 ? DType::Complex64 : DType::Complex128;
  return select(reinterpreted(call, input, dtype), -1, 0);
}

template <int kPart>
Results complex_part(const Call& call) {
  if (!is_complex(call.tensor(0).dtype)) return call[0];
  return derived(call, select(view_as_real(call, call.tensor(0)), -1, kPart));
}

Results conj(const Call& call) {
  const Tensor& input = call.tensor(0);
  if (!is_complex(input.dtype)) return call[0];
  std::vector<Complex> values = load<Complex>(input);
  for (Complex& value : values) value = std::conj(value);
  return make_tensor(input.dtype, input.sizes, values);
}

Results base(const Call& call) {
  if (!call.tensor(0).base) return Arg();
  return *call.tensor(0).base;
}

}  // namespace

void add_view_kernels(KernelTable& table) {
  table.add("view", view_kernel(view));
  table.add("unflatten", view_kernel(unflatten));
  table.add("squeeze", view_kernel(squeeze));
  table.add("unsqueeze", view_kernel(unsqueeze));
  table.add("permute", view_kernel(permute));
  table.add("transpose", view_kernel(transpose));
  table.add("t", view_kernel(transpose_matrix));
  table.add("movedim", view_kernel(movedim));
  table.add("expand", view_kernel(expand));
  table.add("expand_as", view_kernel(expand_as));
  table.add("select", view_kernel(select_view));
  table.add("slice", view_kernel(slice_view));
  table.add("narrow", view_kernel(narrow));
  table.add("diagonal", view_kernel(diagonal_view));
  table.add("unfold", view_kernel(unfold));
  table.add("as_strided", view_kernel(as_strided_view));
  table.add("view_as_real", view_kernel(view_as_real));
  table.add("view_as_complex", view_kernel(view_as_complex));
  table.add("reshape", reshape);
  table.add("flatten", flatten);
  table.add("split", split);
  table.add("chunk", chunk);
  table.add("unbind", unbind);
  table.add("real", complex_part<0>);
  table.add("imag", complex_part<1>);
  table.add("conj", preserving_layout(conj));
  table.add("conj_physical", preserving_layout(conj));
  table.add("base", base);
  // No gradient passes through these two, so PyTorch gives their results no base.
  table.add("detach", [](const Call& call) { return alias(call.tensor(0)); });
  table.add("view_dtype",
            [](const Call& call) { return reinterpreted(call, call.tensor(0), call[1].dtype()); });
}

}  // namespace diverge::eager
