// A shared library that is loaded at run time, and unloaded with this object.
#pragma once

#include <dlfcn.h>

#include <memory>
#include <string>

#include "engine/core/error.h"

namespace diverge::backends {

class SharedLibrary {
 public:
  // Throws EnvironmentError, with the loader's reason.
  explicit SharedLibrary(const std::string& path, int extra_flags = 0)
      : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | extra_flags), dlclose) {
    if (!handle_) throw EnvironmentError(dlerror());
  }

  template <class Function>
  Function* find(const char* name) const {
    void* address = dlsym(handle_.get(), name);
    if (address == nullptr) throw EnvironmentError("a library has no function {}", name);
    return reinterpret_cast<Function*>(address);
  }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
};

}  // namespace diverge::backends
