// What host code may say: the functions, classes and members that it may name, and the phrases that stand for
// Python's syntax. Nothing here reaches files, processes, or the interpreter's own objects, so a program
// stays data.
#pragma once

#include <string>
#include <string_view>

namespace diverge::python {

// The prefix of the attributes and keywords that a program makes up. No library has any like them.
inline constexpr std::string_view kOwnPrefix = "my_";
bool is_own_name(std::string_view name);

// An attribute that may be read, written, called or defined.
bool is_allowed_member(std::string_view name);

// A builtin ("len"), or something of a library with its whole path ("torch.nn.Linear", "math.pi").
bool is_allowed_global(std::string_view path);

struct Spelling {
  std::string text;
  std::string import;  // a line, or empty
};
Spelling spelling_of(std::string_view path);
// The reverse.
std::string path_of(std::string_view spelling);

// The Python for `py.NAME`, in which {0} and {1} are operands, {rest} those after the first, {all} all of
// them and {pairs} all of them as `key: value`.
struct Phrase {
  std::string_view name;
  int operands;  // at least
  std::string_view python;
};
const Phrase* find_phrase(std::string_view name);

}  // namespace diverge::python
