// The variable that each tensor currently stands for, kept right across views and writes in place.
#pragma once

#include <vector>

#include "engine/autograd/aliases.h"
#include "engine/autograd/tape.h"

namespace diverge::autograd {

class History {
 public:
  History(Machine& machine, Tape& tape, Aliases& aliases)
      : machine_(machine), tape_(tape), aliases_(aliases) {}

  bool requires_grad(Ref tensor) const;
  bool is_leaf_or_view_of_leaf(Ref tensor) const { return find(aliases_.base(tensor)).is_leaf; }
  bool is_unread_view(Ref tensor) const {
    return find(tensor).variable == kConstant && requires_grad(tensor);
  }

  void watch(Ref tensor, bool is_leaf);
  // The variable that the tensor had when it was watched, or else its current one.
  Variable source(Ref tensor);
  // A view whose memory was written gets a new variable here, derived from its base's. Throws InvalidProgram
  // for the views that PyTorch cannot do that for.
  Variable current(Ref tensor);

  // Gives a new tensor its first variable.
  Variable define(Ref tensor);
  void assign(Ref tensor, Variable variable);

  // Throws InvalidProgram unless a write that is recorded may go to `tensor`.
  void check_writable(Ref tensor) const;
  // `tensor` has been written, and now holds `value`. If it is a view, its base takes that in.
  void overwrite(Ref tensor, Variable value);

 private:
  struct Entry {
    Variable variable = kConstant;
    Variable source = kConstant;
    int version = 0;  // of the memory, when the variable was assigned
    bool is_leaf = false;
  };

  Entry find(Ref tensor) const;
  Entry& entry(Ref tensor);
  void check_origin(Ref view) const;

  Machine& machine_;
  Tape& tape_;
  Aliases& aliases_;
  std::vector<Entry> entries_;  // by id; a tensor beyond the end is a constant
};

}  // namespace diverge::autograd
