// Carries gradients between a base and a view of it, whatever strides the gradients have.
#pragma once

#include <vector>

#include "engine/autograd/formula.h"

namespace diverge::autograd {

class ViewPath {
 public:
  // `calls` lead from the base to the view. Each has one result, and there is at least one.
  ViewPath(Machine& machine, std::vector<Call> calls);

  // The part of the base's gradient that the view covers.
  Term inside(Term of_base) const;
  // The base's gradient, with zeros in that part.
  Term outside(const Term& of_base) const;
  // The view's gradient, placed among zeros of the base's sizes.
  Term spread(Term of_view) const;

 private:
  std::vector<Call> calls_;
};

}  // namespace diverge::autograd
