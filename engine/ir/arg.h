// An argument of an op: a literal, a reference to a value, or a list or subscript of those.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "engine/core/dtype.h"

namespace diverge {

// Names a value. In a Function the id is local to that function; given to a Machine, it is the machine's.
struct Ref {
  int id = -1;
  bool operator==(const Ref&) const = default;
};

using None = std::monostate;

struct Ellipsis {
  bool operator==(const Ellipsis&) const = default;
};

class Arg;
using Args = std::vector<Arg>;

// start:stop:step inside a subscript. Always three bounds, each of which may be None.
struct Slice {
  Args bounds;
  bool operator==(const Slice& other) const;
};

// Beware that `Args{list}` copies a list; a list that holds one list is `Args{Arg(list)}`.
class Arg {
 public:
  // The special members are out of line: the type is recursive, and used by nearly every file.
  Arg();
  Arg(const Arg& other);
  Arg(Arg&& other) noexcept;
  Arg& operator=(const Arg& other);
  Arg& operator=(Arg&& other) noexcept;
  ~Arg();

  Arg(None none);
  Arg(bool value);
  Arg(int value);
  Arg(int64_t value);
  Arg(double value);
  Arg(DType dtype);
  Arg(const char* text);
  Arg(std::string text);
  Arg(Ref ref);
  Arg(Args list);
  Arg(const std::vector<int64_t>& integers);
  Arg(Slice slice);
  Arg(Ellipsis ellipsis);

  template <class T>
  bool is() const {
    return std::holds_alternative<T>(value_);
  }
  template <class T>
  const T* get_if() const {
    return std::get_if<T>(&value_);
  }
  template <class T>
  T* get_if() {
    return std::get_if<T>(&value_);
  }
  bool is_none() const { return is<None>(); }
  bool is_number() const { return is<bool>() || is<int64_t>() || is<double>(); }

  // Each of these throws InvalidProgram if the argument is something else. As in Python, a bool is an
  // integer, and an integer is a number.
  bool boolean() const;
  int64_t integer() const;
  double number() const;
  DType dtype() const;
  const std::string& text() const;
  Ref ref() const;
  const Args& list() const;
  // A list of integers; a single integer counts as a list of one.
  std::vector<int64_t> integers() const;

  // The items of a list or the bounds of a slice; null for anything else.
  const Args* children() const;
  Args* children();

  // Same kind and same bits: 1 differs from 1.0, 0.0 differs from -0.0, and NaN equals NaN.
  bool operator==(const Arg& other) const;

 private:
  std::variant<None, bool, int64_t, double, DType, std::string, Ref, Args, Slice, Ellipsis> value_;
};

// Calls `visit` with every Arg that holds a Ref, at any depth. `args` may be const or not.
template <class List, class Visit>
void for_each_ref(List& args, Visit&& visit) {
  for (auto& arg : args) {
    if (arg.template is<Ref>()) {
      visit(arg);
    } else if (auto* children = arg.children()) {
      for_each_ref(*children, visit);
    }
  }
}

// The argument as the .dvg format spells it. A Ref prints as `names[id]`, or as "%id" without names.
std::string to_string(const Arg& arg, const std::vector<std::string>& names = {});

}  // namespace diverge
