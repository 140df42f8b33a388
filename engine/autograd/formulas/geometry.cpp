#include "engine/autograd/formulas/geometry.h"

#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

// The position in storage of each element.
Term places(Machine& machine, const Geometry& geometry) {
  Term positions(machine, emit(machine, "full", {Args{}, geometry.offset, DType::Int64}));
  for (size_t dim = 0; dim < geometry.sizes.size(); ++dim) {
    positions =
        positions.op("unsqueeze", {-1}) + count_up({machine, geometry.sizes[dim]}) * geometry.strides[dim];
  }
  return positions;
}

// A length of storage that holds every element.
Term extent(Machine& machine, const Geometry& geometry) {
  Term end = Term(machine, geometry.offset) + 1;
  for (size_t dim = 0; dim < geometry.sizes.size(); ++dim) {
    end = end + Term(machine, geometry.sizes[dim]) * geometry.strides[dim];
  }
  return end;
}

}  // namespace

Geometry geometry_of(const Term& tensor) {
  Geometry geometry{.sizes = tensor.sizes(), .offset = tensor.op("storage_offset")};
  for (int dim = 0; dim < tensor.rank(); ++dim) geometry.strides.push_back(tensor.op("stride", {dim}));
  return geometry;
}

Term move_between(const Term& values, const Geometry& from, const Geometry& to) {
  Machine& machine = values.machine();
  const Term storage = zeros(values, {extent(machine, from) + extent(machine, to)});
  return storage.op("index_add", {0, flat(places(machine, from)), flat(values)})
      .op("take", {places(machine, to)});
}

}  // namespace diverge::autograd
