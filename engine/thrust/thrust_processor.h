// Eager mode's device loops, on Thrust, which checks every CUDA status and throws. `Vector` decides where
// they run: thrust::device_vector on the GPU, and thrust::host_vector in the tests.
#pragma once

#include <thrust/binary_search.h>
#include <thrust/copy.h>
#include <thrust/gather.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>
#include <thrust/unique.h>

#include "engine/thrust/functors.h"

namespace diverge::eager {

template <template <class...> class Vector, class T>
class ThrustLoops final : public Loops<T> {
 public:
  using Array = std::vector<T>;
  using Positions = std::vector<int64_t>;

  Array map(DeviceFunction function, const Array& operands, int64_t count) override {
    const Vector<T> in(operands.begin(), operands.end());
    const auto arity = static_cast<int64_t>(in.size()) / count;
    return tabulate(count, functors::Map<T>{function, address(in), count, arity});
  }

  Array reduce(Fold fold, const Array& values, int64_t length) override {
    const Vector<T> in(values.begin(), values.end());
    Vector<T> out(in.size() / length);
    thrust::reduce_by_key(lanes(length), lanes(length) + in.size(), in.begin(),
                          thrust::make_discard_iterator(), out.begin(), thrust::equal_to<int64_t>(),
                          functors::Combine<T>{fold});
    return to_host(out);
  }

  Array scan(Fold fold, const Array& values, int64_t length) override {
    const Vector<T> in(values.begin(), values.end());
    Vector<T> out(in.size());
    thrust::inclusive_scan_by_key(lanes(length), lanes(length) + in.size(), in.begin(), out.begin(),
                                  thrust::equal_to<int64_t>(), functors::Combine<T>{fold});
    return to_host(out);
  }

  Array softmax(const Array& values, int64_t length, bool logarithm) override {
    const Vector<T> in(values.begin(), values.end());
    return tabulate(in.size(), functors::Softmax<T>{address(in), length, logarithm});
  }

  Array multiply(const Array& left, const Array& right, ProductSizes sizes) override {
    const Vector<T> a(left.begin(), left.end());
    const Vector<T> b(right.begin(), right.end());
    return tabulate(sizes.batch * sizes.rows * sizes.columns,
                    functors::Dot<T>{address(a), address(b), sizes});
  }

  Positions sort(Array& values, int64_t length, bool descending) override {
    const Vector<T> in(values.begin(), values.end());
    const Vector<int64_t> order = sorted_order(in, length, descending);
    values = to_host(gather(in, order));
    Positions positions = to_host(order);
    for (int64_t& position : positions) position %= length;
    return positions;
  }

  Array unique(const Array& values) override {
    const Vector<T> in(values.begin(), values.end());
    Vector<T> out = gather(in, sorted_order(in, in.size(), /*descending=*/false));
    out.resize(thrust::unique(out.begin(), out.end()) - out.begin());
    return to_host(out);
  }

  Positions nonzero(const Array& values) override {
    const Vector<T> in(values.begin(), values.end());
    Vector<int64_t> out(in.size());
    out.resize(
        thrust::copy_if(counter(), counter() + in.size(), in.begin(), out.begin(), functors::IsNonzero<T>()) -
        out.begin());
    return to_host(out);
  }

  Array repeat(const Array& values, const Positions& counts) override {
    Vector<int64_t> ends(counts.begin(), counts.end());
    thrust::inclusive_scan(ends.begin(), ends.end(), ends.begin());
    const int64_t total = ends.back();
    Vector<int64_t> sources(total);
    thrust::upper_bound(ends.begin(), ends.end(), counter(), counter() + total, sources.begin());
    return to_host(gather(Vector<T>(values.begin(), values.end()), sources));
  }

 private:
  static auto counter() { return thrust::make_counting_iterator<int64_t>(0); }
  static auto lanes(int64_t length) {
    return thrust::make_transform_iterator(counter(), functors::LaneOf{length});
  }
  static const T* address(const Vector<T>& values) { return thrust::raw_pointer_cast(values.data()); }

  template <class Element>
  static std::vector<Element> to_host(const Vector<Element>& values) {
    std::vector<Element> copy(values.size());
    thrust::copy(values.begin(), values.end(), copy.begin());
    return copy;
  }

  template <class Functor>
  static Array tabulate(int64_t count, Functor functor) {
    Vector<T> out(count);
    thrust::tabulate(out.begin(), out.end(), functor);
    return to_host(out);
  }

  static Vector<T> gather(const Vector<T>& values, const Vector<int64_t>& positions) {
    Vector<T> out(positions.size());
    thrust::gather(positions.begin(), positions.end(), values.begin(), out.begin());
    return out;
  }

  static Vector<int64_t> sorted_order(const Vector<T>& values, int64_t length, bool descending) {
    Vector<int64_t> order(values.size());
    thrust::sequence(order.begin(), order.end());
    thrust::stable_sort(order.begin(), order.end(),
                        functors::ComesFirst<T>{address(values), length, descending});
    return order;
  }
};

template <template <class...> class Vector>
class ThrustProcessor : public Processor {
 public:
  Loops<double>& floats() final { return floats_; }
  Loops<int64_t>& integers() final { return integers_; }

 private:
  ThrustLoops<Vector, double> floats_;
  ThrustLoops<Vector, int64_t> integers_;
};

}  // namespace diverge::eager
