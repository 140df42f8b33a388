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
  const Program& program;
  std::string device;
  std::string library;  // the operator namespace of the custom ops
  CodeWriter out{4};
  std::set<std::string> imports = {"import torch"};

  // Writes Python text. Its imports join the file's.
  void paste(std::string_view text);
  // Returns what has been written, and starts afresh.
  std::string take() { return std::exchange(out, CodeWriter(4)).text(); }
};

struct Scope {
  Names names;
  std::vector<std::string> notes;  // empty, or for each value a comment on its definition
};

void write_statements(Source& source, const Block& block, const Scope& scope);

// `def NAME(PARAMETERS):`, the function's statements, and its return.
void write_function(Source& source, std::string_view name, const Function& function, const Scope& scope);

// The tensors that a call's set-up passes to `requires_grad`.
std::vector<std::string> leaves_of(const Function& setup, const Names& names);

}  // namespace diverge::python
