// Expressions, conditions, ranges and sources as text.
#include <fmt/core.h>

#include "engine/core/text.h"
#include "engine/symbolic/shape_env.h"

namespace diverge::symbolic {
namespace {

std::string operand(const Expr& expr) {
  return expr.is_constant() || expr.as_atom() != nullptr ? to_string(expr) : "(" + to_string(expr) + ")";
}

// `difference RELATION 0`, with the negative terms moved across.
std::string comparison(const Expr& difference, const char* relation, const char* mirrored) {
  std::vector<Monomial> positive;
  for (const Monomial& term : difference.terms()) {
    if (term.coefficient > 0) positive.push_back(term);
  }
  if (positive.empty()) {
    return fmt::format("{} {} {}", to_string(-difference.with_constant(0)), mirrored, difference.constant());
  }
  const Expr left(0, std::move(positive));
  return fmt::format("{} {} {}", to_string(left), relation, to_string(left - difference));
}

std::string condition_text(const Atom& atom) {
  switch (atom.kind) {
    case AtomKind::Zero: return comparison(atom.left, "==", "==");
    case AtomKind::NonZero: return comparison(atom.left, "!=", "!=");
    case AtomKind::NonNegative: return comparison(atom.left, ">=", "<=");
    case AtomKind::And: return to_string(atom.left) + " and " + to_string(atom.right);
    default: return to_string(atom.left) + " or " + to_string(atom.right);
  }
}

std::string atom_text(const Atom& atom) {
  const auto call = [&](const char* function) {
    return fmt::format("{}({}, {})", function, to_string(atom.left), to_string(atom.right));
  };
  switch (atom.kind) {
    case AtomKind::Symbol: return to_string(atom.symbol);
    case AtomKind::FloorDiv: return fmt::format("({} // {})", operand(atom.left), operand(atom.right));
    case AtomKind::Mod: return fmt::format("({} % {})", operand(atom.left), operand(atom.right));
    case AtomKind::TruncDiv: return call("trunc_div");
    case AtomKind::ExactDiv: return call("exact_div");
    case AtomKind::Min: return call("min");
    case AtomKind::Max: return call("max");
    default: return "(" + condition_text(atom) + ")";
  }
}

void append_term(std::string& text, int64_t coefficient, const std::vector<AtomPtr>& factors) {
  std::string magnitude = std::to_string(coefficient);
  if (coefficient < 0) {
    magnitude.erase(0, 1);
    text += text.empty() ? "-" : " - ";
  } else if (!text.empty()) {
    text += " + ";
  }
  std::vector<std::string> parts;
  if (magnitude != "1" || factors.empty()) parts.push_back(magnitude);
  for (const AtomPtr& atom : factors) parts.push_back(atom_text(*atom));
  text += join(parts, "*");
}

}  // namespace

std::string to_string(Symbol symbol) {
  return fmt::format("{}{}", "suti"[static_cast<int>(symbol.kind)], symbol.id);
}

std::string to_string(const Expr& expr) {
  std::string text;
  for (const Monomial& term : expr.terms()) append_term(text, term.coefficient, term.factors);
  if (expr.constant() != 0 || text.empty()) append_term(text, expr.constant(), {});
  return text;
}

std::string to_string(const Cond& condition) {
  const Atom* atom = condition.as_int().as_atom();
  if (atom != nullptr) return condition_text(*atom);
  return condition.is_true() ? "True" : "False";
}

std::string to_string(const Exprs& exprs) {
  std::vector<std::string> parts;
  for (const Expr& expr : exprs) parts.push_back(to_string(expr));
  return "[" + join(parts) + "]";
}

std::string to_string(const Range& range) {
  return fmt::format("[{}, {}]", range.low == Range::kNoLow ? "-inf" : std::to_string(range.low),
                     range.high == Range::kNoHigh ? "inf" : std::to_string(range.high));
}

std::string to_string(const Source& source) {
  std::string owner =
      fmt::format("x{}{}{}", source.argument, source.of_base ? "._base" : "", source.of_twin ? ".b" : "");
  switch (source.property) {
    case Source::Property::Size: return fmt::format("{}.size({})", owner, source.dim);
    case Source::Property::Stride: return fmt::format("{}.stride({})", owner, source.dim);
    case Source::Property::Offset: return owner + ".storage_offset()";
    case Source::Property::StorageSize: return owner + ".storage().size()";
    default: return owner;
  }
}

}  // namespace diverge::symbolic
