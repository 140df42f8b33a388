#include "engine/backends/vm/vm.h"

#include <algorithm>
#include <cstring>

#include "engine/backends/vm/accumulator.h"
#include "engine/backends/vm/tile.h"
#include "engine/core/error.h"

namespace diverge::backends::vm {
namespace {

using compile::Combiner;
using compile::Region;
using compile::ScalarOp;
using compile::loops::Kernel;
using compile::loops::kNone;
using compile::loops::Operation;
using compile::loops::OperationId;

template <class T>
std::byte* element(const Region& memory, Lane address) {
  if (static_cast<uint64_t>(address) >= memory.size / sizeof(T)) {
    throw InternalError("vm: a kernel went outside its buffer");
  }
  return memory.data + address * sizeof(T);
}

// Calls `visit` with an integer that is as wide as `dtype`, and is extended to a lane in the same way.
template <class Visit>
void with_bits_of(DType dtype, Visit visit) {
  switch (element_size(dtype)) {
    case 1: return dtype == DType::Int8 ? visit(int8_t{}) : visit(uint8_t{});
    case 2: return visit(int16_t{});
    case 4: return visit(int32_t{});
    default: return visit(int64_t{});
  }
}

// With `skips`, a negative address reads as zero. `addresses` may be `result` itself.
void load(const Region& memory, DType dtype, const Lane* addresses, Lanes result, bool skips = false) {
  with_bits_of(dtype, [&]<class T>(T /*tag*/) {
    for (size_t i = 0; i < result.size(); ++i) {
      T bits = 0;
      if (!skips || addresses[i] >= 0) std::memcpy(&bits, element<T>(memory, addresses[i]), sizeof bits);
      result[i] = bits;
    }
  });
  if (dtype != DType::Bool) return;
  for (Lane& lane : result) lane = to_lane(lane != 0);
}

void store(const Region& memory, DType dtype, const Lane* addresses, Lanes values) {
  with_bits_of(dtype, [&]<class T>(T /*tag*/) {
    for (size_t i = 0; i < values.size(); ++i) {
      const auto bits = static_cast<T>(values[i]);
      std::memcpy(element<T>(memory, addresses[i]), &bits, sizeof bits);
    }
  });
}

ScalarOp scalar_op(Combiner combiner) {
  switch (combiner) {
    case Combiner::Sum: return ScalarOp::Add;
    case Combiner::Prod: return ScalarOp::Mul;
    case Combiner::Min: return ScalarOp::Min;
    default: return ScalarOp::Max;
  }
}

// One run of one kernel.
class Launch {
 public:
  // `inner_points` is the number of values that go into each result of a reduction or a scan.
  Launch(const Kernel& kernel, std::span<const Region> arguments, Tile tile, int64_t inner_points)
      : kernel_(kernel),
        arguments_(arguments),
        tile_(std::move(tile)),
        inner_points_(inner_points),
        accumulator_(kernel.combiner, kernel.value_type()),
        registers_((kernel.body.size() + 1) * tile_.capacity()) {}

  void run() {
    while (tile_.advance()) {
      for (OperationId id = 0; inner_points_ > 0 && id < kernel_.body.size(); ++id) compute(id);
      const Lanes values = lanes(kernel_.value);
      if (kernel_.role == Kernel::Role::Scatter) {
        scatter(lanes(kernel_.address).data(), values);
        continue;
      }
      const Lanes addresses = lanes(static_cast<OperationId>(kernel_.body.size()));
      tile_.evaluate(kernel_.target.index.front(), addresses);
      const size_t count =
          kernel_.role == Kernel::Role::Store ? values.size() : accumulate(addresses, values);
      store(arguments_[0], kernel_.target_type(), addresses.data(), values.first(count));
    }
  }

 private:
  Lanes lanes(OperationId id) { return Lanes(registers_).subspan(id * tile_.capacity(), tile_.size()); }

  void compute(OperationId id) {
    const Operation& operation = kernel_.body[id];
    const Lanes result = lanes(id);
    const auto [first, second, third] = operation.operands;
    const Lane* a = first == kNone ? nullptr : lanes(first).data();
    const Lane* b = second == kNone ? a : lanes(second).data();
    switch (operation.kind) {
      case Operation::Kind::Number: return std::fill(result.begin(), result.end(), to_lane(operation.number));
      case Operation::Kind::Index: return tile_.evaluate(operation.access.index.front(), result);
      case Operation::Kind::Load:
        tile_.evaluate(operation.access.index.front(), result);
        return load(arguments_[operation.access.buffer], operation.dtype, result.data(), result);
      case Operation::Kind::Gather:
        return load(arguments_[operation.access.buffer], operation.dtype, a, result, /*skips=*/true);
      case Operation::Kind::Convert: return convert(kernel_.body[first].dtype, operation.dtype, a, result);
      case Operation::Kind::Map: break;
    }
    if (operation.op != ScalarOp::Select) return map(operation.op, kernel_.body[first].dtype, a, b, result);
    const Lanes otherwise = lanes(third);
    for (size_t i = 0; i < result.size(); ++i) result[i] = a[i] != 0 ? b[i] : otherwise[i];
  }

  // Replaces the first lanes by the results that are due and their addresses, and says how many those are.
  size_t accumulate(Lanes addresses, Lanes values) {
    size_t count = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      if (inner_points_ > 0) accumulator_.add(values[i]);
      const bool is_last = ++accumulated_ >= inner_points_;
      if (is_last || kernel_.role == Kernel::Role::Scan) {
        addresses[count] = addresses[i];
        values[count++] = accumulator_.result();
      }
      if (is_last) {
        accumulator_.reset();
        accumulated_ = 0;
      }
    }
    return count;
  }

  void scatter(const Lane* addresses, Lanes values) {
    const DType dtype = kernel_.value_type();
    for (size_t i = 0; i < values.size(); ++i) {
      if (addresses[i] < 0) continue;
      Lane value = values[i];
      if (kernel_.combiner != Combiner::Replace) {
        Lane old = 0;
        load(arguments_[0], dtype, &addresses[i], {&old, 1});
        map(scalar_op(kernel_.combiner), dtype, &old, &values[i], {&value, 1});
      }
      store(arguments_[0], dtype, &addresses[i], {&value, 1});
    }
  }

  const Kernel& kernel_;
  std::span<const Region> arguments_;
  Tile tile_;
  int64_t inner_points_;
  int64_t accumulated_ = 0;
  Accumulator accumulator_;
  std::vector<Lane> registers_;  // a tile for each operation, and one for the target's addresses
};

class Interpreter final : public compile::KernelSet {
 public:
  explicit Interpreter(std::vector<Kernel> kernels) : kernels_(std::move(kernels)) {}

  void launch(int number, std::span<const Region> arguments, const symbolic::Bindings& bindings) override {
    const Kernel& kernel = kernels_[number];
    std::vector<int64_t> extents = evaluate(kernel.extents, bindings);
    int64_t inner_points = 1;
    for (size_t loop = kernel.outer_loops; loop < extents.size(); ++loop) inner_points *= extents[loop];
    if (inner_points == 0) {
      if (kernel.role == Kernel::Role::Scan) return;
      // A reduction of nothing still stores its identity, at each point of the outer loops.
      extents.resize(kernel.outer_loops);
    }
    Launch(kernel, arguments, Tile(std::move(extents), bindings), inner_points).run();
  }

 private:
  std::vector<Kernel> kernels_;
};

class VmBackend final : public compile::Backend {
 public:
  std::unique_ptr<compile::KernelSet> compile(std::vector<Kernel> kernels) override {
    return std::make_unique<Interpreter>(std::move(kernels));
  }
};

}  // namespace

std::unique_ptr<compile::Backend> make_backend() { return std::make_unique<VmBackend>(); }

}  // namespace diverge::backends::vm
