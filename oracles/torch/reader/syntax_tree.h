// The part of Python's syntax that host code can hold, as a tree.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/core/error.h"
#include "engine/ir/arg.h"

namespace diverge::python {

// Python that no program can express. The message names the construct.
struct Unreadable : Error {
  Unreadable(const std::string& construct, int line) : Error(construct), line(line) {}
  int line;
};

// The comments give the text and the parts.
enum class Is : uint8_t {
  Absent,
  Literal,
  Name,           // the name
  Attribute,      // the name; owner
  Subscript,      // owner, items..
  Slice,          // start, stop, step
  Call,           // callee, arguments..
  Keyword,        // the name; value. Also a parameter with a default.
  Starred,        // "*" or "**"; value
  Operator,       // the operator; one or two operands
  Choice,         // condition, then, otherwise
  Display,        // "tuple", "list", "set" or "dict"; items, or keys and values by turns
  Comprehension,  // as above, or "generator"; target, iterable, condition, one or two results
  Suite,          // statements, or any other list
  Assign,         // "=" or "+=" and the like; target, value
  Simple,         // "return", "raise", "del", "global" and the like; operands
  If,             // condition, suite, suite
  For,            // target, iterable, suite
  While,          // condition, suite
  With,           // target, manager, suite
  Try,            // target, exception type, suite, handler, final suite
  Def,            // the name, or none for a lambda; parameters, decorators, suite
  Class,          // the name; bases, decorators, suite
};

struct Syntax {
  Is is = Is::Absent;
  std::string text;
  std::vector<Syntax> parts;
  int line = 0;
  Arg value;  // of a literal
};

// A suite. The text has no comments, tabs or continued lines, as `ast.unparse` writes it. Throws Unreadable.
Syntax parse_python(std::string_view text);

}  // namespace diverge::python
