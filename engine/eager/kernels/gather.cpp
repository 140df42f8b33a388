// Ops that read where a tensor of indices or a mask says.
#include <algorithm>

#include "engine/eager/kernels/places.h"

namespace diverge::eager {
namespace {

Tensor gather(const Call& call) {
  return read_places(call.tensor(0), element_places(call, call.tensor(0), call.dim(1), call.tensor(2)));
}

Tensor index_select(const Call& call) {
  const Tensor& input = call.tensor(0);
  const Tensor& index = call.tensor(2);
  call.require(index.rank() <= 1, "the index must be a vector");
  call.require(input.rank() > 0 || index.numel() == 1, "a 0-d input takes exactly one index");
  Places places = slice_places(at_least_1d(input), call.dim(1), load<int64_t>(index));
  places.sizes.resize(input.rank());
  return read_places(input, places);
}

Tensor take(const Call& call) {
  const Tensor flat = reshaped(call.tensor(0), {call.tensor(0).numel()});
  Places places = slice_places(flat, 0, load<int64_t>(call.tensor(1)), Negatives::FromEnd);
  places.sizes = call.tensor(1).sizes;
  return read_places(flat, places);
}

Tensor index(const Call& call) {
  return read_places(call.tensor(0), subscript_places(call, call.tensor(0), call[1].list()));
}

Tensor embedding(const Call& call) {
  const Tensor& weight = call.tensor(1);
  call.require(weight.rank() == 2, "the weight must be a matrix");
  Places places = slice_places(weight, 0, load<int64_t>(call.tensor(0)));
  places.sizes = call.tensor(0).sizes;
  places.sizes.push_back(weight.sizes[1]);
  return read_places(weight, places);
}

Tensor one_hot(const Call& call) {
  const Sizes labels = load<int64_t>(call.tensor(0));
  int64_t classes = call[1].integer();
  if (classes == -1 && !labels.empty())
    classes = std::min(*std::max_element(labels.begin(), labels.end()), kMaxElements) + 1;
  call.require(classes > 0, "the number of classes must be positive");
  Sizes sizes = call.tensor(0).sizes;
  sizes.push_back(classes);
  Sizes flags(count_elements(sizes));
  for (size_t i = 0; i < labels.size(); ++i)
    flags[i * classes + checked_index(labels[i], classes, Negatives::Rejected)] = 1;
  return make_tensor(DType::Int64, sizes, flags);
}

Tensor masked_select(const Call& call) {
  const Tensor input =
      broadcast_to(call.tensor(0), broadcast_sizes(call.tensor(0).sizes, call.tensor(1).sizes));
  return read_places(input, mask_places(input, call.tensor(1)));
}

Tensor repeat_interleave(const Call& call) {
  const Tensor input = call.has(2) ? call.tensor(0) : reshaped(call.tensor(0), {call.tensor(0).numel()});
  call.require(input.rank() > 0, "a 0-d tensor has no dimensions");
  call.require(call.is_tensor(1) || call[1].integer() >= 0, "a count is negative");
  const int dim = call.has(2) ? call.dim(2) : 0;
  const Sizes counts = load<int64_t>(broadcast_to(call.operand(1, DType::Int64), {input.sizes[dim]}));
  Sizes indices;
  for (int64_t i = 0; i < counts.size(); ++i) {
    call.require(counts[i] >= 0, "a count is negative");
    count_elements({counts[i], input.sizes[dim]});
    indices.insert(indices.end(), counts[i], i);
  }
  return read_places(input, slice_places(input, dim, indices));
}

}  // namespace

void add_gather_kernels(KernelTable& table) {
  table.add("gather", gather);
  table.add("index_select", index_select);
  table.add("take", take);
  table.add("index", index);
  table.add("embedding", embedding);
  table.add("one_hot", one_hot);
  table.add("nonzero", [](const Call& call) { return nonzero(call.tensor(0)); });
  table.add("masked_select", masked_select);
  table.add("repeat_interleave", repeat_interleave);
}

}  // namespace diverge::eager
