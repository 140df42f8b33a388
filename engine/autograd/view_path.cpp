#include "engine/autograd/view_path.h"

#include <algorithm>

#include "engine/autograd/formulas/geometry.h"
#include "engine/autograd/formulas/notation.h"

namespace diverge::autograd {
namespace {

// The view that `call` took of its operand, taken of `gradient`, whose strides may be any.
Term replay(const Call& call, const Term& gradient) {
  const Term operand = gradient.with(call.args[0]);
  const Term view = gradient.with(call.results[0]);
  const std::string_view op = call.op->name;
  if (op == "view") return gradient.op("reshape", {view.sizes()});
  if (op == "as_strided") return move_between(gradient, geometry_of(operand), geometry_of(view));
  if (op == "view_as_complex")
    return gradient.op("select", {-1, 0}).op("complex", {gradient.op("select", {-1, 1})});
  Args args = call.args;
  args[0] = gradient;
  return gradient.with(gradient.machine().apply(*call.op, Form::Functional, args).at(0));
}

}  // namespace

ViewPath::ViewPath(Machine& machine, std::vector<Call> calls) : calls_(std::move(calls)) {
  // as_strided can reach elements of the base that the view before it does not cover.
  const Term base(machine, calls_.front().args[0]);
  const Term view(machine, calls_.back().results[0]);
  const auto strided = std::find_if(calls_.begin(), calls_.end(),
                                    [](const Call& call) { return call.op->name == "as_strided"; });
  if (strided == calls_.end() || base.dtype() != view.dtype()) return;
  const Geometry geometry = geometry_of(view);
  calls_ = {Call{strided->op, {base, geometry.sizes, geometry.strides, geometry.offset}, {view}}};
}

Term ViewPath::inside(Term of_base) const {
  for (const Call& call : calls_) of_base = replay(call, of_base);
  return of_base;
}

Term ViewPath::outside(const Term& of_base) const {
  const Term view = of_base.with(calls_.back().results[0]);
  const Term ones = view.op("new_ones", {view.sizes(), real_type(view.dtype())});
  const Term covered = spread(is_complex(view.dtype()) ? ones.op("complex", {ones}) : ones);
  const auto uncovered = [&](std::string_view part) {
    return keep(eq(covered.op(part), 0), of_base.op(part));
  };
  return is_complex(of_base.dtype()) ? uncovered("real").op("complex", {uncovered("imag")})
                                     : uncovered("real");
}

Term ViewPath::spread(Term of_view) const {
  for (auto call = calls_.rbegin(); call != calls_.rend(); ++call) {
    const Args gradients{of_view};
    const Term gradient = derivative_of(*call->op).formula({of_view.machine(), *call, gradients, {}, {}});
    of_view = sum_to(gradient, of_view.with(call->args[0]).sizes());
  }
  return of_view;
}

}  // namespace diverge::autograd
