// Eager mode on a GPU. Tensors stay in the host's memory between ops. A device kernel takes the ordinary
// calls of its op; any other call, a faulty one too, is made on the host and counted.
//
// None of this has run on a GPU: docs/backends.md says how it is tested.
#pragma once

#include <set>

#include "engine/eager/device/processor.h"
#include "engine/eager/kernel.h"

namespace diverge::eager {

enum class Placement : uint8_t { Device, HostCall, NoKernel };

// Where an op's ordinary calls run. Views and Python arithmetic touch no elements, and need no kernel.
Placement placement(const Op& op);

class Device {
 public:
  explicit Device(std::unique_ptr<Processor> processor) : processor_(std::move(processor)) {}

  // Nothing if the call is left to the host. A fault on the device ends the process with SIGABRT, and any
  // other failure of it throws EnvironmentError.
  std::optional<Results> run(const Call& call);

  // The ops that have been left to the host since this was last asked.
  std::vector<std::string> take_host_calls();

 private:
  std::unique_ptr<Processor> processor_;
  std::set<std::string_view> host_calls_;
};

}  // namespace diverge::eager
