// CUDA's libraries, which are loaded when they are first needed so that the binary starts without them.
#pragma once

#include "engine/backends/source/shared_library.h"

// A function of `library`, with the type that its header declares. The headers rename some functions to their
// current versions by macro, so the name is expanded before it is quoted.
#define DIVERGE_QUOTE(name) #name
#define DIVERGE_FIND(library, name) (library).find<decltype(name)>(DIVERGE_QUOTE(name))

namespace diverge::backends::cuda {

// Each throws EnvironmentError, saying what to install. A library stays loaded until the process ends.
SharedLibrary load_driver();
SharedLibrary load_nvrtc();
SharedLibrary load_cublas();

}  // namespace diverge::backends::cuda
