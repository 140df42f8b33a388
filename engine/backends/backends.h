// The engine's backends, by name.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "engine/compile/backend.h"

namespace diverge::backends {

// The first is the default.
std::vector<std::string> names();

// An empty name is the device's default backend. Throws BadInput for an unknown name or device, and
// EnvironmentError if the backend cannot run on this machine.
std::unique_ptr<compile::Backend> make_backend(std::string_view name, std::string_view device = "cpu");

}  // namespace diverge::backends
