#include "engine/ir/construct.h"

namespace diverge {

std::span<const Construct> constructs() {
  using enum Construct::Shape;
  constexpr int kAny = Construct::kAnyOperands;
  static const std::vector<Construct> kRows = {
      {"branch", Region, {{"if", "if {0}:"}, {"else", "else:"}}, 1},
      {"no_grad", Mode, {{"no_grad", "with torch.no_grad():"}}},
      {"loop", Region, {{"for", "for {params} in {0}:", true}}, 1},
      {"loop", Region, {{"forever", "while True:"}}},
      {"with", Region, {{"with", "with {0}< as {params}>:", true}}, 1, true},
      {"try",
       Region,
       {{"try", "try:"}, {"except", "except {0}< as {params}>:", true}, {"finally", "finally:"}},
       1,
       true},
      // The operands of a function are the defaults of its last parameters, and those of a class its bases.
      {"local function", Definition, {{"def", "def {name}({params}):", true}}, kAny},
      {"class", Definition, {{"class", "class {name}({operands}):"}}, kAny},
      // The first operand is the name, and the second says whether it is "plain", "static", "class" or a
      // "property".
      {"method", Definition, {{"method", "def {name}({params}):", true}}, kAny, true},
      // The second operand says what collects the block's results: "list", "set", "dict" or a "generator".
      {"comprehension", Definition, {{"each", "for {params} in {0}:", true}}, 2},
  };
  return kRows;
}

const Construct* find_construct(std::string_view keyword) {
  for (const Construct& row : constructs()) {
    if (row.keyword() == keyword) return &row;
  }
  return nullptr;
}

const Construct* branch_region() { return &constructs()[0]; }
const Construct* no_grad_mode() { return &constructs()[1]; }

}  // namespace diverge
