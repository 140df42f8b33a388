// Programs that ship with the product, each filed under the functions of the compiler that it runs through.
// corpus/starter-seeds.txt has them: the programs, then a line for each function with the numbers of its own.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace diverge {

struct StarterSeeds {
  std::vector<std::string> programs;                    // as text
  std::map<std::string, std::vector<int>> by_function;  // by Hunk::function_id, the most telling first
};

StarterSeeds parse_starter_seeds(std::string_view text);
std::string to_text(const StarterSeeds& seeds);

// Those inside the binary.
StarterSeeds shipped_seeds();

}  // namespace diverge
