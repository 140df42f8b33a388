// The statements of a function as Python.
#pragma once

#include <set>
#include <string>
#include <utility>

#include "engine/core/code_writer.h"
#include "engine/ir/program.h"
#include "oracles/torch/python/syntax.h"

namespace diverge::python {

// A Python file under construction.
struct Source {
  explicit Source(const Program& program, std::string device = "cpu", std::string library = "");

  const Program& program;
  std::string device;
  std::string library;  // the operator namespace of the custom ops
  CodeWriter out{4};
  std::set<std::string> imports = {"import torch"};
  // Whether a value that only the next statement uses is written into that statement, as in host code it is.
  bool folds;
  Names state_values;  // by id
  Names state;         // what `py.state` stands for
  // Those of them that the function reaches. The others are local to `run`.
  std::set<std::string> globals;

  // Writes Python text. Its imports join the file's.
  void paste(std::string_view text);
  // Returns what has been written, and starts afresh.
  std::string take() { return std::exchange(out, CodeWriter(4)).text(); }
};

// The first character of a name that stands in for an expression which may be folded in. No string has it.
inline constexpr char kFolded = '\x01';

struct Scope {
  Names names;
  std::vector<std::string> notes;  // empty, or for each value a comment on its definition
};

void write_statements(Source& source, const Block& block, const Scope& scope);

// `def NAME(PARAMETERS):`, the function's statements, and its return.
void write_function(Source& source, std::string_view name, const Function& function, const Scope& scope);

// The tensors that a call's set-up passes to `requires_grad`, and a starred list for each `py.leaves`.
std::vector<std::string> leaves_of(const Function& setup, const Names& names);

}  // namespace diverge::python
