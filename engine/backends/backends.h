// The engine's backends, by name.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/backends/source/printer.h"
#include "engine/compile/backend.h"

namespace diverge::backends {

// The backends that run on a device, the default first. Throws BadInput for an unknown device.
std::vector<std::string> names(std::string_view device = "cpu");

// An empty name is the device's default backend. Throws BadInput for a name that the device does not have,
// and EnvironmentError if the backend cannot run on this machine.
std::unique_ptr<compile::Backend> make_backend(std::string_view name, std::string_view device = "cpu",
                                               Speller speller = spell);

}  // namespace diverge::backends
