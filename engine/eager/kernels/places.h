// Which elements an indexing op reads or writes. Reading and writing ops find their places in the same way,
// and then move bytes, whatever the dtype.
#pragma once

#include "engine/eager/kernel.h"

namespace diverge::eager {

// Some elements of a tensor's storage, arranged in a shape of their own.
struct Places {
  Sizes sizes;
  Sizes offsets;  // in row-major order
};

// A new contiguous tensor of the elements at these places.
Tensor read_places(const Tensor& tensor, const Places& places);

// `values` has the tensor's dtype, and an element for each place. The last write to a place stays.
void write_places(const Tensor& tensor, const Places& places, const Tensor& values);

enum class Negatives : uint8_t { Rejected, FromEnd };

// The index, in [0, size). Throws InvalidProgram if it is out of range.
int64_t checked_index(int64_t index, int64_t size, Negatives negatives);

// Whole slices along a dimension, as index_select reads them.
Places slice_places(const Tensor& tensor, int dim, const Sizes& indices,
                    Negatives negatives = Negatives::Rejected);

// One element for each element of `index`, as gather reads them.
Places element_places(const Call& call, const Tensor& tensor, int dim, const Tensor& index);

// Advanced indexing: None, an integer tensor or a mask for each of the leading dimensions.
Places subscript_places(const Call& call, const Tensor& tensor, const Args& indices);

// The elements where a mask, which broadcasts to the tensor, is true.
Places mask_places(const Tensor& tensor, const Tensor& mask);

// The indices of the elements that are not zero, a row for each.
Tensor nonzero(const Tensor& tensor);

}  // namespace diverge::eager
