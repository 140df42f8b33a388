#include "fuzz/campaign/starter_seeds.h"

#include <sstream>

#include "engine/core/text.h"
#include "oracles/torch/embedded_files.h"

namespace diverge {

// The build writes the definition.
std::span<const EmbeddedFile> embedded_seeds();

StarterSeeds parse_starter_seeds(std::string_view text) {
  StarterSeeds seeds;
  std::string file;
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with("@ ")) {
      file = line.substr(2);
    } else if (!file.empty()) {
      std::istringstream words(line);
      std::string function;
      words >> function;
      for (int number = 0; words >> number;) seeds.by_function[file + ":" + function].push_back(number);
    } else {
      if (line.starts_with("dvg ")) seeds.programs.emplace_back();
      if (!seeds.programs.empty()) seeds.programs.back() += line + '\n';
    }
  }
  return seeds;
}

std::string to_text(const StarterSeeds& seeds) {
  std::string text = join(seeds.programs, "");
  std::string file;
  for (const auto& [function, numbers] : seeds.by_function) {
    const size_t colon = function.find(':');
    if (function.substr(0, colon) != file) text += "@ " + (file = function.substr(0, colon)) + '\n';
    text += function.substr(colon + 1);
    for (int number : numbers) text += " " + std::to_string(number);
    text += '\n';
  }
  return text;
}

StarterSeeds shipped_seeds() { return parse_starter_seeds(embedded_seeds().front().text); }

}  // namespace diverge
