// What runs kernels. The backends are in engine/backends.
//
// A backend gets kernels in their flat form (loops/flatten.h), which stands alone: a buffer is a position
// among the kernel's arguments, of which the target is the first, and an index is a single address.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "engine/compile/loops/plan.h"
#include "engine/core/tensor.h"

namespace diverge::compile {

// Memory that a backend's kernels can address, which the host may not be able to.
struct Region {
  std::shared_ptr<void> owner;
  std::byte* data = nullptr;
  int64_t size = 0;  // in bytes
};

// A tensor whose first element is at the start of `region`.
struct PlacedTensor {
  Region region;
  DType dtype = DType::Float32;
  Sizes sizes;
  Sizes strides;
};

// The compiled kernels of one plan.
class KernelSet {
 public:
  virtual ~KernelSet() = default;

  // Never called for a kernel whose outer loops are empty. Arguments may overlap.
  virtual void launch(int kernel, std::span<const Region> arguments, const symbolic::Bindings& bindings) = 0;
};

// The defaults are those of a backend that works in the host's memory, and compiles at no cost.
class Backend {
 public:
  virtual ~Backend() = default;

  // The backend must outlive the result.
  virtual std::unique_ptr<KernelSet> compile(std::vector<loops::Kernel> kernels) = 0;

  // How many programs it pays to `prepare` for at once.
  virtual int batch_size() const { return 1; }
  // A chance to compile ahead, in one go, the kernels that `rehearse` asks a stand-in backend for.
  virtual void prepare(const std::function<void(Backend& stand_in)>& /*rehearse*/) {}

  // A plan writes every element before it reads it.
  virtual Region allocate(int64_t size);
  // The tensor's storage, from its first element on. Not for zero tensors.
  virtual Region upload(const Tensor& tensor);
  virtual Tensor download(const PlacedTensor& tensor);

  // The one contiguous result of a library call, if the backend can make the call without the host.
  virtual std::optional<Region> try_call(const Node& /*call*/, std::span<const PlacedTensor> /*operands*/) {
    return std::nullopt;
  }
};

}  // namespace diverge::compile
