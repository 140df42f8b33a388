// What runs kernels. The backends are in engine/backends.
//
// A backend gets kernels in their flat form (loops/flatten.h), which stands alone: a buffer is a position
// among the kernel's arguments, of which the target is the first, and an index is a single address.
#pragma once

#include <memory>
#include <span>

#include "engine/compile/loops/plan.h"

namespace diverge::compile {

// From a buffer's first element to the end of its storage. Arguments may overlap.
using Bytes = std::span<std::byte>;

// The compiled kernels of one plan.
class KernelSet {
 public:
  virtual ~KernelSet() = default;

  // Never called for a kernel whose outer loops are empty.
  virtual void launch(int kernel, std::span<const Bytes> arguments, const symbolic::Bindings& bindings) = 0;
};

class Backend {
 public:
  virtual ~Backend() = default;

  // The backend must outlive the result.
  virtual std::unique_ptr<KernelSet> compile(std::vector<loops::Kernel> kernels) = 0;
};

}  // namespace diverge::compile
