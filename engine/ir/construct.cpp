#include "engine/ir/construct.h"

#include <algorithm>

namespace diverge {

std::span<const Construct> constructs() {
  using enum Construct::Shape;
  static const std::vector<Construct> kRows = {
      {"branch", Region, {{"if", "if {0}:"}, {"else", "else:"}}, 1},
      {"no_grad", Mode, {{"no_grad", "with torch.no_grad():"}}},
  };
  return kRows;
}

const Construct* find_construct(std::string_view keyword, Construct::Shape shape) {
  for (const Construct& row : constructs()) {
    if (row.shape == shape && row.keyword() == keyword) return &row;
  }
  return nullptr;
}

bool is_keyword(std::string_view word) {
  return std::ranges::any_of(constructs(), [&](const Construct& row) {
    return std::ranges::count(row.clauses, word, &Clause::keyword) > 0;
  });
}

const Construct* branch_region() { return &constructs()[0]; }
const Construct* no_grad_mode() { return &constructs()[1]; }

}  // namespace diverge
