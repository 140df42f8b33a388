// Lines of Python under construction, in which an expression can wait to be written into the one that uses
// it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "oracles/torch/python/syntax.h"

namespace diverge::python {

class Folding {
 public:
  explicit Folding(Names& names) : names_(names) {}

  // What `write` gives, with the waiting expressions in place of their names, as far as that keeps the order
  // of evaluation.
  std::string compose(const std::function<std::string()>& write);

  // `note` is a comment for the line that the value gets if it is not folded after all.
  void wait(Ref value, std::string text, std::string note = "");
  // Each of these first writes what still waits.
  void line(std::string text);
  void block(std::string opening, const std::vector<std::string>& body);
  std::vector<std::string>& lines();

 private:
  struct Waiting {
    Ref value;
    std::string text;
    std::string note;
  };

  Names& names_;
  std::vector<Waiting> waiting_;
  std::vector<std::string> lines_;
};

}  // namespace diverge::python
