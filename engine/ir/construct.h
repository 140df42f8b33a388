// Statements that govern other statements. Parsing, both printers, dataflow, mutation and shrinking know a
// construct by its row.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace diverge {

struct Clause {
  std::string_view keyword;
  // The line that opens its block. {0} is the first operand, {operands} are all of them, {params} the block's
  // parameters, and {name} is what a definition defines. What stands in <> is left out without parameters.
  std::string_view python;
  bool takes_params = false;
};

struct Construct {
  enum class Shape : uint8_t {
    // `RESULTS = KEYWORD OPERANDS (PARAMETERS) { .. } KEYWORD { .. }`, with a block for each clause. Each
    // block returns the results, and only the first must be written. The minimizer tries each in place of the
    // whole.
    Region,
    // Written like a region with one clause, but its block runs later or never. What the block returns is for
    // whoever runs it, and the statement's result, if any, is the thing defined.
    Definition,
    // `KEYWORD STATEMENT`: a region of one statement, whose results stay in scope. Python gets one block
    // for a run of them. The minimizer tries the statement without it.
    Mode,
  };
  static constexpr int kAnyOperands = -1;  // the last of which may have keywords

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

// Null if no construct starts with the word.
const Construct* find_construct(std::string_view keyword);

// The two that the engine runs. Any other needs the torch target.
const Construct* branch_region();
const Construct* no_grad_mode();

}  // namespace diverge
