// What generated kernels are compiled after: the .inc files of this folder. They need no system header but
// glibc's <features.h>, because parsing headers would be most of a compiler run, and NVRTC has none.
#pragma once

#include <string>

namespace diverge::backends {

std::string cpp_prelude();
std::string cuda_prelude();

}  // namespace diverge::backends
