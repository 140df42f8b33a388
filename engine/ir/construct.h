// Statements that govern other statements. Parsing, both printers, dataflow, mutation and shrinking know a
// construct only by its row.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace diverge {

struct Clause {
  std::string_view keyword;
  std::string_view python;  // the line that opens its block; {0}, {1} are the construct's operands
};

struct Construct {
  enum class Shape : uint8_t {
    // `RESULTS = KEYWORD OPERANDS { .. } KEYWORD { .. }`, with a block for each clause. Each block
    // returns the results, and only the first must be written. The minimizer tries each in place of the
    // whole.
    Region,
    // `KEYWORD STATEMENT`: a region of one statement, whose results stay in scope. Python gets one block
    // for a run of them. The minimizer tries the statement without it.
    Mode,
  };

  std::string_view name;  // in reports
  Shape shape;
  std::vector<Clause> clauses;
  int operands = 0;
  // It does something that shows even if nothing in it does and its results are unused, such as changing
  // state.
  bool has_effect = false;

  std::string_view keyword() const { return clauses.front().keyword; }
};

std::span<const Construct> constructs();

// Null if no construct of that shape starts with the word.
const Construct* find_construct(std::string_view keyword, Construct::Shape shape);

// Whether any clause starts with the word.
bool is_keyword(std::string_view word);

// The two that the engine runs. Any other needs the torch target.
const Construct* branch_region();
const Construct* no_grad_mode();

}  // namespace diverge
