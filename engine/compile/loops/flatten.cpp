#include "engine/compile/loops/flatten.h"

#include <algorithm>

namespace diverge::compile::loops {
namespace {

using symbolic::SymbolKind;

// How far `expr` moves for one step of a loop; nothing if that depends on the position.
std::optional<Expr> slope(const Expr& expr, int loop) {
  const symbolic::Symbol variable{SymbolKind::Index, loop};
  const auto is_variable = [&](const symbolic::AtomPtr& atom) {
    return atom->kind == symbolic::AtomKind::Symbol && atom->symbol == variable;
  };
  Expr total = 0;
  for (const symbolic::Monomial& term : expr.terms()) {
    for (const symbolic::AtomPtr& atom : term.factors) {
      if (atom->left.contains(variable) || atom->right.contains(variable)) return std::nullopt;
    }
    const auto found = std::find_if(term.factors.begin(), term.factors.end(), is_variable);
    if (found == term.factors.end()) continue;
    symbolic::Monomial rest{term.coefficient, {term.factors.begin(), found}};
    rest.factors.insert(rest.factors.end(), found + 1, term.factors.end());
    total = total + (rest.factors.empty() ? Expr(rest.coefficient) : Expr(0, {std::move(rest)}));
  }
  return total.contains(SymbolKind::Index) ? std::nullopt : std::optional(total);
}

bool run_as_one(const std::vector<Expr*>& exprs, int outer, int inner, const Expr& inner_extent) {
  return std::all_of(exprs.begin(), exprs.end(), [&](const Expr* expr) {
    const std::optional<Expr> inner_slope = slope(*expr, inner);
    return inner_slope && slope(*expr, outer) == *inner_slope * inner_extent;
  });
}

void merge_loops(Kernel& kernel, const std::vector<Expr*>& exprs) {
  Exprs extents;
  Exprs position(kernel.extents.size(), 0);  // of each old loop, in the new ones
  int outer_loops = 0;
  int previous = kNone;
  for (int loop = 0; loop < kernel.extents.size(); ++loop) {
    const Expr& extent = kernel.extents[loop];
    if (loop == kernel.outer_loops) previous = kNone;
    if (extent == 1) continue;
    if (previous != kNone && run_as_one(exprs, previous, loop, extent)) {
      position[previous] = 0;
      extents.back() = extents.back() * extent;
    } else {
      extents.push_back(extent);
      if (loop < kernel.outer_loops) ++outer_loops;
    }
    position[loop] = index_symbol(static_cast<int>(extents.size()) - 1);
    previous = loop;
  }
  if (extents.size() == kernel.extents.size()) return;
  for (Expr* expr : exprs) *expr = at(*expr, position);
  kernel.extents = std::move(extents);
  kernel.outer_loops = outer_loops;
}

}  // namespace

FlatKernel flatten(const Plan& plan, Kernel kernel) {
  std::vector<BufferId> arguments;
  std::vector<Expr*> exprs;
  const auto flatten_access = [&](Access& access, bool is_indexed) {
    if (is_indexed) {
      access.index = {address_of(access.index, plan.buffers[access.buffer].strides)};
      exprs.push_back(&access.index.front());
    }
    const auto position = std::find(arguments.begin(), arguments.end(), access.buffer) - arguments.begin();
    if (position == arguments.size()) arguments.push_back(access.buffer);
    access.buffer = static_cast<BufferId>(position);
  };
  flatten_access(kernel.target, kernel.role != Kernel::Role::Scatter);
  for (Operation& operation : kernel.body) {
    if (operation.kind == Operation::Kind::Index) exprs.push_back(&operation.access.index.front());
    if (operation.access.buffer != kNone)
      flatten_access(operation.access, operation.kind == Operation::Kind::Load);
  }
  merge_loops(kernel, exprs);
  return {std::move(kernel), std::move(arguments)};
}

}  // namespace diverge::compile::loops
