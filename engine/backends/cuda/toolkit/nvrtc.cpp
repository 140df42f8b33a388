#include <nvrtc.h>

#include <array>

#include "engine/backends/cuda/device.h"
#include "engine/backends/cuda/toolkit/libraries.h"
#include "engine/core/text.h"

namespace diverge::backends::cuda {
namespace {

class Compilation {
 public:
  explicit Compilation(const std::string& source) {
    check(DIVERGE_FIND(nvrtc_, nvrtcCreateProgram)(&program_, source.c_str(), "kernels.cu", 0, nullptr,
                                                   nullptr));
  }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() { destroy_(&program_); }

  std::string cubin(int architecture) const {
    const std::string target = fmt::format("--gpu-architecture=sm_{}", architecture);
    // Division, square roots and subnormals are exact by default; contraction is not.
    const std::array options = {target.c_str(), "--std=c++17", "--fmad=false"};
    const nvrtcResult result =
        DIVERGE_FIND(nvrtc_, nvrtcCompileProgram)(program_, options.size(), options.data());
    if (result == NVRTC_ERROR_COMPILATION) throw InternalError("cuda: {}", first_error());
    check(result);
    return read(DIVERGE_FIND(nvrtc_, nvrtcGetCUBINSize), DIVERGE_FIND(nvrtc_, nvrtcGetCUBIN));
  }

 private:
  void check(nvrtcResult result) const {
    if (result == NVRTC_SUCCESS) return;
    throw EnvironmentError("NVRTC failed: {}", DIVERGE_FIND(nvrtc_, nvrtcGetErrorString)(result));
  }

  std::string read(decltype(nvrtcGetCUBINSize)* get_size, decltype(nvrtcGetCUBIN)* get) const {
    size_t size = 0;
    check(get_size(program_, &size));
    std::string bytes(size, '\0');
    check(get(program_, bytes.data()));
    return bytes;
  }

  std::string first_error() const {
    std::string log =
        read(DIVERGE_FIND(nvrtc_, nvrtcGetProgramLogSize), DIVERGE_FIND(nvrtc_, nvrtcGetProgramLog));
    for (const std::string& line : split(log, '\n')) {
      if (const size_t start = line.find("error"); start != std::string::npos) return line.substr(start);
    }
    return log;
  }

  SharedLibrary nvrtc_ = load_nvrtc();
  decltype(nvrtcDestroyProgram)* destroy_ = DIVERGE_FIND(nvrtc_, nvrtcDestroyProgram);
  nvrtcProgram program_ = nullptr;
};

}  // namespace

std::string compile_to_cubin(const std::string& source, int architecture) {
  return Compilation(source).cubin(architecture);
}

}  // namespace diverge::backends::cuda
