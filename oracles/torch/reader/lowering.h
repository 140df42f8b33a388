// From a syntax tree to statements. lower_statements.cpp and lower_expressions.cpp share this class.
#pragma once

#include <deque>
#include <functional>

#include "oracles/torch/reader/reader.h"
#include "oracles/torch/reader/scopes.h"

namespace diverge::python {

class Lowering {
 public:
  // `slot_of` is null while reading the state itself, whose names are globals.
  Lowering(Function& function, std::function<int(const std::string&)> slot_of)
      : function_(function), slot_of_(std::move(slot_of)) {}

  Block lower_top(const Syntax& suite, Bindings& names);

 private:
  struct Scope {
    Bindings names;
    NameSet variables;
    NameSet outer;  // declared nonlocal or global
  };

  // lower_statements.cpp
  Block block_of(const std::function<void(Block&)>& fill);
  Block block_with(const Syntax& target, const std::function<void(Block&)>& fill);
  void body(const Syntax& suite, Block& block);
  void statements(const Syntax& suite);
  void statement(const Syntax& syntax);
  void simple(const Syntax& syntax);
  void update(const Syntax& syntax);
  void assign(const Syntax& target, const Arg& value);
  void bind(const std::string& name, const Arg& value);
  std::optional<Arg> look_up(const std::string& name);
  Arg region(std::string_view keyword, Args operands, std::vector<Block> blocks, bool has_result = false,
             std::vector<std::string> keywords = {});
  Arg define_function(const Syntax& syntax, Args operands);
  Arg define_class(const Syntax& syntax);
  Arg decorated(const Syntax& definition, Arg value);

  // lower_expressions.cpp
  Arg value(const Syntax& syntax);
  Args values(const std::vector<Syntax>& parts, size_t first = 0);
  Arg named(const Arg& value);
  Arg operand(const Arg& value);
  Arg call(const Syntax& syntax, bool has_result);
  Arg call_library(const std::string& path, const Syntax& syntax, bool has_result);
  Arg call_with(std::string callee, Args args, const Syntax& syntax, bool has_result);
  Arg apply(const std::string& sign, const Args& operands);
  Arg attribute(const Syntax& syntax);
  Arg comprehension(const Syntax& syntax);
  Arg choose(const Arg& condition, const std::function<Arg()>& then, const std::function<Arg()>& otherwise);
  std::string library_path(const Syntax& syntax);
  std::string member(std::string_view access, const std::string& name) const;
  Arg emit(std::string callee, Args args, bool has_result = true, std::vector<std::string> keywords = {});
  Arg emit_op(std::string_view name, Args args);
  [[noreturn]] void fail(const std::string& construct) const { throw Unreadable(construct, line_); }

  Function& function_;
  std::function<int(const std::string&)> slot_of_;
  std::deque<Scope> scopes_;
  Block* block_ = nullptr;
  // Values that a name may not simply be bound to, because they are variables or the state's.
  std::set<int> changing_;
  int line_ = 0;
};

}  // namespace diverge::python
