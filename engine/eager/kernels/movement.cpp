// Ops that copy elements into a new arrangement.
#include <algorithm>

#include "engine/eager/arithmetic.h"
#include "engine/eager/kernels/places.h"

namespace diverge::eager {
namespace {

// Slice i of the result, along `dim`, is slice source_of(i) of the input.
Tensor remapped(const Tensor& input, int dim, int64_t length,
                const std::function<int64_t(int64_t)>& source_of) {
  Sizes indices(count_elements({length}));
  for (int64_t i = 0; i < length; ++i) indices[i] = source_of(i);
  return read_places(input, slice_places(input, dim, indices));
}

Tensor concatenate(const Call& call, const Tensors& parts, int dim) {
  Sizes sizes = parts.front().sizes;
  int64_t length = 0;
  for (const Tensor& part : parts) {
    call.require(part.rank() == sizes.size(), "the tensors must have one rank");
    sizes[dim] = part.sizes[dim];
    call.require(part.sizes == sizes, "the sizes must agree in the other dimensions");
    length += part.sizes[dim];
  }
  sizes[dim] = length;
  Tensor result = allocate(call.result_type(), sizes);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    copy_elements(slice(result, dim, start, start + part.sizes[dim]), part);
    start += part.sizes[dim];
  }
  return result;
}

Tensor cat(const Call& call) {
  call.require(!call[0].list().empty(), "the list is empty");
  Tensors parts;
  for (const Arg& item : call[0].list()) {
    const Tensor& part = call.tensor_of(item);
    call.require(part.rank() > 0, "a 0-d tensor cannot be concatenated");
    // An empty vector goes with tensors of any rank.
    if (part.rank() > 1 || part.numel() > 0) parts.push_back(part);
  }
  if (parts.empty()) return allocate(call.result_type(), {0});
  return concatenate(call, parts, wrap_dim(call[1].integer(), parts.front().rank()));
}

Tensor stack(const Call& call) {
  call.require(!call[0].list().empty(), "the list is empty");
  const Sizes& sizes = call.tensor_of(call[0].list().front()).sizes;
  const int dim = wrap_dim(call[1].integer(), static_cast<int>(sizes.size()) + 1);
  Tensors parts;
  for (const Arg& item : call[0].list()) {
    call.require(call.tensor_of(item).sizes == sizes, "the tensors must have equal sizes");
    parts.push_back(unsqueezed(call.tensor_of(item), dim));
  }
  return concatenate(call, parts, dim);
}

// What to add at the two ends of one dimension. A negative amount crops.
struct Margin {
  int dim;
  int64_t before, after;
};

std::vector<Margin> margins(const Call& call) {
  const Sizes amounts = call[1].integers();
  const int rank = call.tensor(0).rank();
  call.require(amounts.size() % 2 == 0 && amounts.size() / 2 <= rank,
               "pad takes two amounts for each of the last dimensions");
  if (std::any_of(amounts.begin(), amounts.end(),
                  [](int64_t n) { return n > kMaxElements || n < -kMaxElements; })) {
    throw Unsupported("pad: an amount is above the limit");
  }
  std::vector<Margin> result;
  for (size_t i = 0; i < amounts.size(); i += 2)
    result.push_back({rank - 1 - static_cast<int>(i / 2), amounts[i], amounts[i + 1]});
  return result;
}

Tensor cropped(const Call& call, const Tensor& input, Margin margin) {
  const int64_t start = std::max<int64_t>(-margin.before, 0);
  const int64_t end = input.sizes[margin.dim] + std::min<int64_t>(margin.after, 0);
  call.require(start <= end, "more is cropped than there is");
  return slice(input, margin.dim, start, end);
}

Tensor pad_constant(const Call& call) {
  Tensor kept = call.tensor(0);
  Sizes sizes = kept.sizes;
  for (const Margin& margin : margins(call)) {
    kept = cropped(call, kept, margin);
    sizes[margin.dim] += margin.before + margin.after;
  }
  Tensor result = allocate(kept.dtype, sizes);
  if (call.has(3)) fill(result, call[3].number());
  Tensor inside = result;
  for (const Margin& margin : margins(call))
    inside = cropped(call, inside, {margin.dim, -margin.before, -margin.after});
  copy_elements(inside, kept);
  return result;
}

Tensor pad_circularly(const Call& call, const Tensor& input, Margin margin) {
  const int64_t widest = std::max(margin.before, margin.after);
  call.require(widest <= input.sizes[margin.dim], "the padding wraps around more than once");
  const Tensor kept = cropped(call, input, margin);
  const int64_t period = kept.sizes[margin.dim];
  if (widest > period) throw Unsupported("pad: the padding is wider than what cropping leaves");
  const int64_t length = input.sizes[margin.dim] + margin.before + margin.after;
  return remapped(kept, margin.dim, length, [&](int64_t i) {
    return floor_remainder(i - std::max<int64_t>(margin.before, 0), period);
  });
}

Tensor pad_from_edges(const Call& call, const Tensor& input, Margin margin, bool reflect) {
  const int64_t last = input.sizes[margin.dim] - 1;
  const int64_t length = last + 1 + margin.before + margin.after;
  call.require(input.dtype != DType::Bool, "this mode is not implemented for bool");
  call.require(product(input.sizes, input.rank() - margins(call).size() - 1, input.rank()) > 0,
               "only the batch may be empty");
  call.require(!reflect || std::max(margin.before, margin.after) <= last,
               "the padding must be smaller than the input");
  call.require(length > 0, "the result is empty");
  return remapped(input, margin.dim, length, [&](int64_t i) {
    const int64_t position = i - margin.before;
    return reflect ? last - std::abs(last - std::abs(position)) : std::clamp<int64_t>(position, 0, last);
  });
}

Tensor pad(const Call& call) {
  const std::string& mode = call[2].text();
  if (mode == "constant") return pad_constant(call);
  const std::vector<Margin> all = margins(call);
  Tensor result = call.tensor(0);
  const int64_t leading = result.rank() - static_cast<int64_t>(all.size());
  call.require(!call.has(3) || call[3].number() == 0, "only constant padding takes a value");
  call.require(!all.empty() && all.size() <= 3 && (leading == 1 || leading == 2),
               "this mode pads 1 to 3 dimensions, behind 1 or 2 others");
  for (const Margin& margin : all) {
    result = mode == "circular" ? pad_circularly(call, result, margin)
                                : pad_from_edges(call, result, margin, mode == "reflect");
  }
  return result;
}

Tensor flip(const Call& call) {
  const Sizes dims = call.dims(1);
  Tensor result = snapshot(call.tensor(0));
  if (result.rank() == 0) return result;
  for (int64_t dim : dims) {
    const int64_t size = result.sizes[dim];
    result = remapped(result, static_cast<int>(dim), size, [=](int64_t i) { return size - 1 - i; });
  }
  return result;
}

Tensor rolled(const Tensor& input, int dim, int64_t shift) {
  const int64_t size = input.sizes[dim];
  return remapped(input, dim, size, [=](int64_t i) { return floor_remainder(i - shift % size, size); });
}

Tensor roll(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Sizes shifts = call[1].integers();
  const Sizes dims = call.has(2) ? call[2].integers() : Sizes{};
  call.require(shifts.size() == std::max<size_t>(dims.size(), 1),
               "there must be one shift for each dimension");
  if (dims.empty()) return reshaped(rolled(reshaped(input, {input.numel()}), 0, shifts[0]), input.sizes);
  if (input.numel() == 0) return snapshot(input);
  call.require(input.rank() > 0, "a 0-d tensor has no dimensions");
  Tensor result = input;
  for (size_t i = 0; i < dims.size(); ++i)
    result = rolled(result, wrap_dim(dims[i], input.rank()), shifts[i]);
  return result;
}

Tensor repeat(const Call& call) {
  const Sizes repeats = call[1].integers();
  Tensor result = snapshot(call.tensor(0));
  call.require(repeats.size() >= result.rank(), "there are fewer repeats than dimensions");
  count_elements(repeats);
  while (result.rank() < repeats.size()) result = unsqueezed(result, 0);
  for (int dim = 0; dim < result.rank(); ++dim) {
    const int64_t size = result.sizes[dim];
    result = remapped(result, dim, size * repeats[dim], [=](int64_t i) { return i % size; });
  }
  return result;
}

template <bool kUpper>
Tensor triangle(const Call& call) {
  Tensor result = snapshot(call.tensor(0));
  call.require(result.rank() >= 2, "the input needs at least 2 dimensions");
  const int64_t edge = call[1].integer();
  const int64_t rows = result.sizes[result.rank() - 2];
  const int64_t columns = result.sizes.back();
  const int size = element_size(result.dtype);
  for (int64_t i = 0, count = result.numel(); i < count; ++i) {
    const int64_t above = i % columns - i / columns % rows;
    if (kUpper ? above < edge : above > edge) std::fill_n(result.data() + i * size, size, std::byte{0});
  }
  return result;
}

Tensor diag_embed(const Call& call) {
  const Tensor& input = call.tensor(0);
  call.require(input.rank() > 0, "the input needs a dimension");
  const int64_t offset = std::clamp(call[1].integer(), -kMaxElements, kMaxElements);
  Sizes sizes = input.sizes;
  sizes.back() += std::abs(offset);
  sizes.push_back(sizes.back());
  Tensor result = allocate(input.dtype, sizes);
  copy_elements(diagonal(result, offset, -2, -1), input);
  return result;
}

Tensor pixel_shuffle(const Call& call) {
  const Tensor& input = call.tensor(0);
  const int64_t factor = call[1].integer();
  call.require(input.rank() >= 3 && factor > 0,
               "the input needs 3 dimensions, and the factor must be positive");
  const int batch_rank = input.rank() - 3;
  const int64_t area = count_elements({factor, factor});
  call.require(input.sizes[batch_rank] % area == 0, "the channels must be a multiple of the factor squared");
  const int64_t channels = input.sizes[batch_rank] / area;
  const int64_t height = input.sizes[batch_rank + 1];
  const int64_t width = input.sizes[batch_rank + 2];
  const Tensor split =
      reshaped(input, {product(input.sizes, 0, batch_rank) * channels, factor, factor, height, width});
  Sizes sizes(input.sizes.begin(), input.sizes.begin() + batch_rank);
  sizes.insert(sizes.end(), {channels, height * factor, width * factor});
  return reshaped(snapshot(permuted(split, {0, 3, 1, 4, 2})), sizes);
}

}  // namespace

void add_movement_kernels(KernelTable& table) {
  table.add("cat", cat);
  table.add("stack", stack);
  table.add("pad", pad);
  table.add("flip", preserving_layout(flip));
  table.add("roll", roll);
  table.add("repeat", repeat);
  table.add("tril", triangle<false>);
  table.add("triu", triangle<true>);
  table.add("diag_embed", diag_embed);
  table.add("pixel_shuffle", pixel_shuffle);
}

}  // namespace diverge::eager
