// Python's spelling of names and literals. Text from a program passes through here, and so stays data.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include "engine/ir/arg.h"

namespace diverge::python {

// A Python name for each value of a function, by id.
using Names = std::vector<std::string>;

// An ASCII name that is not a keyword.
bool is_identifier(std::string_view text);

std::string string_literal(std::string_view text);
// For a program's strings, which compilers paste into the code that they generate. Throws BadInput unless
// `text` has only characters that mean nothing inside a string of Python or C++.
const std::string& plain_text(const std::string& text);

// `text` as a comment on one line.
std::string comment(std::string_view text);

std::string literal(const Arg& arg, const Names& names = {});
std::vector<std::string> literals(const Args& args, const Names& names);
// What stands between the brackets of x[...].
std::string subscript(const Arg& arg, const Names& names);

// The pattern with each `{word}` replaced by what `hole` gives for the word. Other braces stay.
std::string fill_pattern(std::string_view pattern, const std::function<std::string(std::string_view)>& hole);

// "()", "(a,)", "(a, b)"
std::string tuple(const std::vector<std::string>& items);

}  // namespace diverge::python
