// Reads Python into a program's statements. The grammar's rules for host code are written in Python, and so
// is what `import` finds in a script. Whatever is outside the vocabulary throws Unreadable.
//
// `dvg.NAME(..)` is the catalog's op, or `py.around` or `py.leaves`.
#pragma once

#include <map>

#include "engine/ir/program.h"
#include "oracles/torch/reader/syntax_tree.h"

namespace diverge::python {

using Bindings = std::map<std::string, Arg>;

class Reader {
 public:
  explicit Reader(Program& program) : program_(program) {}

  // Appends to the state. Later code may use and assign the names that it defines.
  void read_state(std::string_view text);

  // Gives the statements, whose values are new ones of `function`. `names` holds what they may use, and
  // afterwards what they have assigned. A `return` at the end gives the block's results.
  Block read(std::string_view text, Function& function, Bindings& names);

  // Which of the state's results has that name, or -1.
  int slot_of(const std::string& name);

 private:
  Program& program_;
  Bindings state_;
};

}  // namespace diverge::python
