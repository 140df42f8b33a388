#include "engine/eager/kernels/places.h"

#include <algorithm>
#include <cstring>

namespace diverge::eager {
namespace {

// One integer tensor of a subscript, and the dimension that it indexes.
struct DimIndex {
  int dim;
  Tensor index;
};

// Masks become one integer tensor for each of their dimensions.
std::vector<DimIndex> integer_indices(const Call& call, const Tensor& tensor, const Args& indices) {
  std::vector<DimIndex> found;
  int dim = 0;
  for (const Arg& item : indices) {
    call.require(dim < tensor.rank(), "too many indices");
    if (item.is_none()) {
      ++dim;
      continue;
    }
    const Tensor& index = call.tensor_of(item);
    if (index.dtype == DType::Int64 || index.dtype == DType::Int32) {
      found.push_back({dim++, index});
      continue;
    }
    call.require(index.dtype == DType::Bool || index.dtype == DType::UInt8,
                 "an index must be int32, int64, uint8 or bool");
    if (index.rank() == 0) throw Unsupported("{}: the engine has no 0-d masks here", call.op().name);
    const Tensor rows = nonzero(index);
    for (int column = 0; column < index.rank(); ++column) {
      call.require(dim < tensor.rank() && tensor.sizes[dim] == index.sizes[column],
                   "a mask does not match the sizes that it indexes");
      found.push_back({dim++, select(rows, 1, column)});
    }
  }
  call.require(!found.empty(), "at least one index must be a tensor");
  return found;
}

// The places of `frame`, each moved by the entry of `shifts` for its index into the dimensions [first, last).
Places shifted(const Tensor& frame, int first, int last, const Sizes& shifts) {
  Places places{frame.sizes, element_offsets(frame)};
  const int64_t inner = product(frame.sizes, last, frame.rank());
  const int64_t middle = product(frame.sizes, first, last);
  for (size_t i = 0; i < places.offsets.size(); ++i) places.offsets[i] += shifts[i / inner % middle];
  return places;
}

// The tensor with one dimension frozen at its start, and given `sizes`.
Tensor frozen(const Tensor& tensor, int dim, const Sizes& sizes) {
  Sizes strides = tensor.strides;
  strides[dim] = 0;
  return restrided(tensor, sizes, std::move(strides), tensor.offset);
}

}  // namespace

Tensor read_places(const Tensor& tensor, const Places& places) {
  Tensor result = allocate(tensor.dtype, places.sizes);
  if (tensor.is_zero()) return result;
  const int size = element_size(tensor.dtype);
  for (size_t i = 0; i < places.offsets.size(); ++i) {
    std::memcpy(result.data() + i * size, tensor.storage->bytes.get() + places.offsets[i] * size, size);
  }
  return result;
}

void write_places(const Tensor& tensor, const Places& places, const Tensor& values) {
  const Tensor source = snapshot(values);
  const int size = element_size(tensor.dtype);
  for (size_t i = 0; i < places.offsets.size(); ++i) {
    std::memcpy(tensor.storage->bytes.get() + places.offsets[i] * size, source.data() + i * size, size);
  }
}

int64_t checked_index(int64_t index, int64_t size, Negatives negatives) {
  if (index >= size || index < (negatives == Negatives::FromEnd ? -size : 0)) {
    throw InvalidProgram("the index {} is out of range for size {}", index, size);
  }
  return index < 0 ? index + size : index;
}

Places slice_places(const Tensor& tensor, int dim, const Sizes& indices, Negatives negatives) {
  Sizes shifts = indices;
  for (int64_t& shift : shifts)
    shift = checked_index(shift, tensor.sizes[dim], negatives) * tensor.strides[dim];
  Sizes sizes = tensor.sizes;
  sizes[dim] = static_cast<int64_t>(indices.size());
  return shifted(frozen(tensor, dim, sizes), dim, dim + 1, shifts);
}

Places element_places(const Call& call, const Tensor& tensor, int dim, const Tensor& index) {
  if (index.numel() == 0) return {index.sizes, {}};
  const Tensor source = at_least_1d(tensor);
  const Sizes sizes = at_least_1d(index).sizes;
  call.require(sizes.size() == source.rank(), "the index must have the rank of the input");
  for (int other = 0; other < source.rank(); ++other) {
    call.require(other == dim || sizes[other] <= source.sizes[other], "the index is larger than the input");
  }
  Places places{index.sizes, element_offsets(frozen(source, dim, sizes))};
  const Sizes indices = load<int64_t>(index);
  for (size_t i = 0; i < indices.size(); ++i) {
    places.offsets[i] +=
        checked_index(indices[i], source.sizes[dim], Negatives::Rejected) * source.strides[dim];
  }
  return places;
}

Places subscript_places(const Call& call, const Tensor& tensor, const Args& indices) {
  const std::vector<DimIndex> indexed = integer_indices(call, tensor, indices);
  Sizes block;
  for (const DimIndex& entry : indexed) block = broadcast_sizes(block, entry.index.sizes);

  // The block of broadcast indices replaces the indexed dimensions if they are adjacent, else it comes first.
  const bool adjacent = indexed.back().dim - indexed.front().dim + 1 == indexed.size();
  const int first = adjacent ? indexed.front().dim : 0;
  Sizes sizes = tensor.sizes;
  Sizes strides = tensor.strides;
  for (auto entry = indexed.rbegin(); entry != indexed.rend(); ++entry) {
    sizes.erase(sizes.begin() + entry->dim);
    strides.erase(strides.begin() + entry->dim);
  }
  sizes.insert(sizes.begin() + first, block.begin(), block.end());
  strides.insert(strides.begin() + first, block.size(), 0);
  const Tensor frame = restrided(tensor, std::move(sizes), std::move(strides), tensor.offset);

  Sizes shifts(count_elements(block));
  for (const auto& [dim, index] : indexed) {
    // PyTorch checks an index as it uses it, but notices an empty dimension beforehand.
    if (frame.numel() == 0 && tensor.sizes[dim] > 0) continue;
    const Sizes values = load<int64_t>(broadcast_to(index, block));
    for (size_t i = 0; i < values.size(); ++i) {
      shifts[i] += checked_index(values[i], tensor.sizes[dim], Negatives::FromEnd) * tensor.strides[dim];
    }
  }
  return shifted(frame, first, first + static_cast<int>(block.size()), shifts);
}

Places mask_places(const Tensor& tensor, const Tensor& mask) {
  const Sizes all = element_offsets(tensor);
  const Sizes chosen = load<int64_t>(broadcast_to(mask, tensor.sizes));
  Places places;
  for (size_t i = 0; i < all.size(); ++i) {
    if (chosen[i] != 0) places.offsets.push_back(all[i]);
  }
  places.sizes = {static_cast<int64_t>(places.offsets.size())};
  return places;
}

Tensor nonzero(const Tensor& tensor) {
  const Sizes flags = load_as<int64_t>(tensor, DType::Bool);
  const Sizes spacing = contiguous_strides(tensor.sizes);
  Sizes rows;
  for (int64_t i = 0; i < flags.size(); ++i) {
    for (int dim = 0; dim < tensor.rank() && flags[i] != 0; ++dim)
      rows.push_back(i / spacing[dim] % tensor.sizes[dim]);
  }
  return make_tensor(DType::Int64, {std::count(flags.begin(), flags.end(), 1), tensor.rank()}, rows);
}

}  // namespace diverge::eager
