#include "oracles/torch/python/compile_options.h"

#include <algorithm>

namespace diverge::python {
const std::vector<std::string>& builtin_backends() {
  static const std::vector<std::string> kBackends = {"inductor", "aot_eager", "aot_eager_decomp_partition",
                                                     "eager", "make_fx"};
  return kBackends;
}

std::string choose_backend(const Options& options, const std::string& forced,
                           const std::vector<std::string>& known) {
  if (!forced.empty()) return forced;
  return std::count(known.begin(), known.end(), options.backend) > 0 ? options.backend
                                                                     : builtin_backends().front();
}

}  // namespace diverge::python
