#include "engine/backends/backends.h"

#include <algorithm>

#include "engine/backends/cpp/cpp.h"
#include "engine/backends/cuda/cuda.h"
#include "engine/backends/vm/vm.h"
#include "engine/core/error.h"
#include "engine/core/text.h"

namespace diverge::backends {

std::vector<std::string> names(std::string_view device) {
  if (device == "cpu") return {"vm", "cpp"};
  if (device == "cuda") return {"cuda"};
  throw BadInput("the engine has no device '{}'; it has cpu and cuda", device);
}

std::unique_ptr<compile::Backend> make_backend(std::string_view name, std::string_view device,
                                               Speller speller) {
  const std::vector<std::string> known = names(device);
  if (name.empty()) name = known.front();
  if (std::find(known.begin(), known.end(), name) == known.end()) {
    throw BadInput("the engine has no backend '{}' for the device {}; it has {}", name, device, join(known));
  }
  if (name == "cpp") return cpp::make_backend({.speller = speller});
  if (name == "cuda") return cuda::make_backend(cuda::open_gpu(), speller);
  return vm::make_backend();
}

}  // namespace diverge::backends
