// The files of python/diverge, as they were when the binary was built. The build writes the definition.
#pragma once

#include <span>
#include <string_view>

namespace diverge {

struct EmbeddedFile {
  std::string_view path;  // "worker/server.py"
  std::string_view text;
};

std::span<const EmbeddedFile> embedded_files();

}  // namespace diverge
