// Ops that give a copy of their first operand with some elements replaced or combined with others. The copy
// is contiguous, so a place in it is also a position in its loaded values.
#include "engine/eager/arithmetic.h"
#include "engine/eager/kernels/places.h"

namespace diverge::eager {
namespace {

void add_at(const Tensor& result, const Places& places, const Tensor& source, const Arg& alpha = 1) {
  with_wide_type(result.dtype, [&]<class T>(T) {
    const T scale = scalar_as<T>(alpha, result.dtype);
    const std::vector<T> terms = load<T>(source);
    std::vector<T> values = load<T>(result);
    for (size_t i = 0; i < places.offsets.size(); ++i) {
      T& value = values[places.offsets[i]];
      value = plus(value, scale == T(1) ? terms[i] : times(scale, terms[i]));
    }
    store(result, values);
  });
}

// The operands of the ops that take (input, dim, index, src).
struct Scatter {
  Tensor result;
  Places places;
  Tensor source;  // the part that the index covers
};

Scatter prepare_scatter(const Call& call) {
  Tensor result = snapshot(call.tensor(0));
  Places places = element_places(call, result, call.dim(1), call.tensor(2));
  const Sizes sizes = at_least_1d(call.tensor(2)).sizes;
  Tensor source = call.operand(3, result.dtype);
  if (!call.is_tensor(3)) source = broadcast_to(source, sizes);
  if (places.offsets.empty()) return {std::move(result), std::move(places), std::move(source)};
  source = at_least_1d(source);
  call.require(source.rank() == sizes.size(), "the source must have the rank of the index");
  for (int dim = 0; dim < source.rank(); ++dim) {
    call.require(sizes[dim] <= source.sizes[dim], "the index is larger than the source");
  }
  return {std::move(result), std::move(places), restrided(source, sizes, source.strides, source.offset)};
}

Tensor scatter(const Call& call) {
  const auto [result, places, source] = prepare_scatter(call);
  write_places(result, places, source);
  return result;
}

Tensor scatter_add(const Call& call) {
  const auto [result, places, source] = prepare_scatter(call);
  add_at(result, places, source);
  return result;
}

template <class T>
T combined(const std::string& reduce, T a, T b) {
  if (reduce == "amax") return larger(a, b);
  if (reduce == "amin") return smaller(a, b);
  return reduce == "prod" ? times(a, b) : plus(a, b);
}

double average(double total, int64_t count, DType /*dtype*/) { return total / static_cast<double>(count); }

// The sum has wrapped by the time that it is divided.
int64_t average(int64_t total, int64_t count, DType dtype) {
  return floor_quotient(scalar_as<int64_t>(total, dtype), count);
}

Tensor scatter_reduce(const Call& call) {
  const Scatter operands = prepare_scatter(call);
  const DType dtype = operands.result.dtype;
  const std::string& reduce = call[4].text();
  with_real_type(dtype, [&]<class T>(T) {
    const std::vector<T> terms = load<T>(operands.source);
    std::vector<T> values = load<T>(operands.result);
    Sizes counts(values.size(), call[5].boolean() ? 1 : 0);
    for (size_t i = 0; i < operands.places.offsets.size(); ++i) {
      const int64_t at = operands.places.offsets[i];
      values[at] = counts[at]++ == 0 ? terms[i] : combined(reduce, values[at], terms[i]);
    }
    for (size_t i = 0; i < values.size() && reduce == "mean"; ++i) {
      if (counts[i] > 1) values[i] = average(values[i], counts[i], dtype);
    }
    store(operands.result, values);
  });
  return operands.result;
}

// For the ops that take (input, dim, index) and write whole slices.
Places indexed_slices(const Call& call, const Tensor& result, Negatives negatives) {
  call.require(call.tensor(2).rank() <= 1, "the index must be a vector");
  return slice_places(at_least_1d(result), call.dim(1), load<int64_t>(call.tensor(2)), negatives);
}

Places slices_for_source(const Call& call, const Tensor& result) {
  Places places = indexed_slices(call, result, Negatives::Rejected);
  call.require(at_least_1d(call.tensor(3)).sizes == places.sizes,
               "the source must have one slice for each index");
  return places;
}

Tensor index_add(const Call& call) {
  Tensor result = snapshot(call.tensor(0));
  call.require(call.tensor(3).rank() == result.rank(), "the source must have the rank of the input");
  add_at(result, slices_for_source(call, result), call.tensor(3), call[4]);
  return result;
}

Tensor index_copy(const Call& call) {
  Tensor result = snapshot(call.tensor(0));
  write_places(result, slices_for_source(call, result), call.tensor(3));
  return result;
}

Tensor index_fill(const Call& call) {
  Tensor result = snapshot(call.tensor(0));
  const Places places = indexed_slices(call, result, Negatives::FromEnd);
  write_places(result, places, broadcast_to(scalar_tensor(call[3], result.dtype), places.sizes));
  return result;
}

Tensor index_put(const Call& call) {
  Tensor result = snapshot(call.tensor(0));
  const Places places = subscript_places(call, result, call[1].list());
  const Tensor values = broadcast_to(call.tensor(2), places.sizes);
  if (call[3].boolean()) {
    add_at(result, places, values);
  } else {
    write_places(result, places, values);
  }
  return result;
}

Tensor masked_scatter(const Call& call) {
  const Sizes sizes = broadcast_sizes(call.tensor(0).sizes, call.tensor(1).sizes);
  Tensor result = snapshot(broadcast_to(call.tensor(0), sizes));
  const Places places = mask_places(result, call.tensor(1));
  call.require(places.sizes[0] <= call.tensor(2).numel(),
               "the source has fewer elements than the mask selects");
  write_places(result, places, call.tensor(2));
  return result;
}

void overwrite_view(const Call& call, const Tensor& view) {
  call.require(call.tensor(1).sizes == view.sizes,
               "the source must have the sizes of the part that it replaces");
  copy_elements(view, call.tensor(1));
}

Tensor select_scatter(const Call& call) {
  Tensor result = snapshot(call.tensor(0));
  overwrite_view(call, select(result, call[2].integer(), call[3].integer()));
  return result;
}

Tensor slice_scatter(const Call& call) {
  Tensor result = snapshot(call.tensor(0));
  overwrite_view(call, slice(result, call[2].integer(), call.integer_or(3, 0), call.integer_or(4, INT64_MAX),
                             call[5].integer()));
  return result;
}

Tensor diagonal_scatter(const Call& call) {
  Tensor result = snapshot(call.tensor(0));
  overwrite_view(call, diagonal(result, call[2].integer(), call[3].integer(), call[4].integer()));
  return result;
}

// The strides and the offset address the input's storage, so all of that is copied.
Tensor as_strided_scatter(const Call& call) {
  Tensor input = call.tensor(0);
  if (repeats_elements(input)) input = snapshot(input);
  const Tensor memory = snapshot(restrided(input, {input.storage->size / element_size(input.dtype)}, {1}, 0));
  const Tensor view =
      as_strided(memory, call[2].integers(), call[3].integers(), call.integer_or(4, input.offset));
  call.require(!repeats_elements(view), "several elements of the view refer to a single memory location");
  overwrite_view(call, view);
  return snapshot(restrided(memory, input.sizes, input.strides, input.offset));
}

}  // namespace

void add_scatter_kernels(KernelTable& table) {
  table.add("scatter", scatter);
  table.add("scatter_add", scatter_add);
  table.add("scatter_reduce", scatter_reduce);
  table.add("index_add", index_add);
  table.add("index_copy", index_copy);
  table.add("index_fill", preserving_layout(index_fill));
  table.add("index_put", preserving_layout(index_put));
  table.add("masked_scatter", masked_scatter);
  table.add("select_scatter", preserving_layout(select_scatter));
  table.add("slice_scatter", preserving_layout(slice_scatter));
  table.add("diagonal_scatter", preserving_layout(diagonal_scatter));
  table.add("as_strided_scatter", as_strided_scatter);
}

}  // namespace diverge::eager
