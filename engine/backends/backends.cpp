#include "engine/backends/backends.h"

#include "engine/backends/vm/vm.h"
#include "engine/core/error.h"
#include "engine/core/text.h"

namespace diverge::backends {

std::vector<std::string> names() { return {"vm"}; }

std::unique_ptr<compile::Backend> make_backend(std::string_view name, std::string_view device) {
  if (device != "cpu") throw EnvironmentError("the engine has no backend for the device '{}'", device);
  if (name.empty() || name == "vm") return vm::make_backend();
  throw BadInput("the engine has no backend '{}'; it has {}", name, join(names()));
}

}  // namespace diverge::backends
