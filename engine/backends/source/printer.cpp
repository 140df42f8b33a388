#include "engine/backends/source/printer.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/core/error.h"
#include "engine/core/text.h"

namespace diverge::backends {
namespace {

using compile::Combiner;
using compile::ScalarOp;
using compile::loops::kNone;
using compile::loops::Operation;
using symbolic::AtomKind;

std::string_view type_name(DType dtype) {
  constexpr std::array kNames = {"bool", "u8", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64"};
  if (is_complex(dtype)) throw InternalError("printer: a kernel has a complex value");
  return kNames[static_cast<int>(dtype)];
}

// A bool in memory may be any byte, if it was viewed from another dtype.
std::string_view stored_type_name(DType dtype) {
  return type_name(dtype == DType::Bool ? DType::UInt8 : dtype);
}

std::string_view reducer_name(Combiner combiner) {
  constexpr std::array kNames = {"Sum", "Prod", "Min", "Max", "ArgMin", "ArgMax", "LogAddExp"};
  return kNames.at(static_cast<int>(combiner));
}

std::string integer_literal(int64_t value) {
  if (value == INT64_MIN) return "lowest<i64>()";
  return value < 0 ? fmt::format("({}ll)", value) : fmt::format("{}ll", value);
}

std::string float_literal(double value) {
  if (std::isfinite(value)) return float_text(value);
  return fmt::format("bit_cast<f64>({:#x}ull)", std::bit_cast<uint64_t>(value));
}

std::string variable(compile::loops::OperationId id) { return fmt::format("v{}", id); }

}  // namespace

std::string spell(ScalarOp op, DType /*dtype*/, const std::vector<std::string>& operands) {
  return fmt::format("op_{}({})", name(op), join(operands));
}

Printer::Printer(const Kernel& kernel, Speller speller)
    : kernel_(kernel), speller_(speller), buffers_{kernel.target_type()} {
  const auto note_symbols = [&](const symbolic::Exprs& exprs) {
    for (const symbolic::Expr& expr : exprs) {
      for (const symbolic::Symbol symbol : symbols_of(expr)) {
        const bool is_new = std::find(symbols_.begin(), symbols_.end(), symbol) == symbols_.end();
        if (is_new && symbol.kind != symbolic::SymbolKind::Index) symbols_.push_back(symbol);
      }
    }
  };
  note_symbols(kernel.extents);
  note_symbols(kernel.target.index);
  for (const Operation& operation : kernel.body) {
    note_symbols(operation.access.index);
    // Buffers are numbered in the order of their first use.
    if (operation.access.buffer == buffers_.size()) buffers_.push_back(operation.dtype);
  }
}

std::string Printer::index(const symbolic::Expr& expr) const {
  std::vector<std::string> terms;
  for (const symbolic::Monomial& term : expr.terms()) {
    std::vector<std::string> factors;
    if (term.coefficient != 1) factors.push_back(integer_literal(term.coefficient));
    for (const symbolic::AtomPtr& factor : term.factors) factors.push_back(atom(*factor));
    terms.push_back(join(factors, " * "));
  }
  if (expr.constant() != 0 || terms.empty()) terms.push_back(integer_literal(expr.constant()));
  return expr.is_constant() || expr.as_atom() != nullptr ? terms.front() : "(" + join(terms, " + ") + ")";
}

std::string Printer::atom(const symbolic::Atom& atom) const {
  const auto call = [&](const char* function) {
    return fmt::format("{}({}, {})", function, index(atom.left), index(atom.right));
  };
  const auto test = [&](const char* relation) {
    return fmt::format("i64({} {} 0)", index(atom.left), relation);
  };
  switch (atom.kind) {
    case AtomKind::FloorDiv:
    case AtomKind::ExactDiv: return call("floor_div");
    case AtomKind::TruncDiv: return call("op_div");
    case AtomKind::Mod: return call("floor_mod");
    case AtomKind::Min: return call("op_min");
    case AtomKind::Max: return call("op_max");
    case AtomKind::Zero: return test("==");
    case AtomKind::NonZero: return test("!=");
    case AtomKind::NonNegative: return test(">=");
    case AtomKind::And: return call("op_and");
    case AtomKind::Or: return call("op_or");
    case AtomKind::Symbol: break;
  }
  if (atom.symbol.kind == symbolic::SymbolKind::Index) return fmt::format("x{}", atom.symbol.id);
  return fmt::format("n{}", std::find(symbols_.begin(), symbols_.end(), atom.symbol) - symbols_.begin());
}

std::string Printer::element(int buffer, const std::string& address) const {
  const std::string stored = fmt::format("b{}[{}]", buffer, address);
  return buffers_[buffer] == DType::Bool ? "(" + stored + " != 0)" : stored;
}

std::string Printer::operation(const Operation& operation) const {
  std::vector<std::string> operands;
  for (const compile::loops::OperationId id : operation.operands) {
    if (id != kNone) operands.push_back(variable(id));
  }
  const std::string_view type = type_name(operation.dtype);
  switch (operation.kind) {
    case Operation::Kind::Number: return float_literal(operation.number);
    case Operation::Kind::Index: return index(operation.access.index.front());
    case Operation::Kind::Load:
      return element(operation.access.buffer, index(operation.access.index.front()));
    case Operation::Kind::Gather:
      return fmt::format("{} < 0 ? {}() : {}", operands[0], type,
                         element(operation.access.buffer, operands[0]));
    case Operation::Kind::Convert: return fmt::format("convert<{}>({})", type, operands[0]);
    case Operation::Kind::Map: break;
  }
  return speller_(operation.op, kernel_.body[operation.operands[operands.size() - 1]].dtype, operands);
}

void Printer::write_arguments(CodeWriter& out) const {
  for (size_t i = 0; i < buffers_.size(); ++i) {
    out.line("{0}* const b{1} = ({0}*)words[{1}];", stored_type_name(buffers_[i]), i);
  }
  for (size_t i = 0; i < symbols_.size(); ++i) out.line("const i64 n{} = words[{}];", i, buffers_.size() + i);
  if (kernel_.role == Kernel::Role::Reduce || kernel_.role == Kernel::Role::Scan) {
    out.line("using R = {}<{}>;", reducer_name(kernel_.combiner), type_name(kernel_.value_type()));
  }
}

void Printer::write_point(CodeWriter& out) const {
  for (size_t id = 0; id < kernel_.body.size(); ++id) {
    out.line("const {} v{} = {};", type_name(kernel_.body[id].dtype), id, operation(kernel_.body[id]));
  }
  if (kernel_.role == Kernel::Role::Store) {
    out.line("b0[{}] = v{};", index(kernel_.target.index.front()), kernel_.value);
  } else if (kernel_.role == Kernel::Role::Scatter) {
    write_scatter(out);
  }
}

void Printer::write_scatter(CodeWriter& out) const {
  constexpr std::array kOps = {ScalarOp::Add, ScalarOp::Mul, ScalarOp::Min, ScalarOp::Max};
  const std::string address = variable(kernel_.address);
  std::string value = variable(kernel_.value);
  if (kernel_.combiner != Combiner::Replace) {
    value = speller_(kOps.at(static_cast<int>(kernel_.combiner)), kernel_.value_type(),
                     {element(0, address), value});
  }
  out.line("if ({0} >= 0) b0[{0}] = {1};", address, value);
}

std::string Printer::lifted() const {
  // Only ArgMin and ArgMax look at the position, and they have at most one inner loop.
  const bool has_inner = kernel_.outer_loops < kernel_.extents.size();
  return fmt::format("R::lift(v{}, {})", kernel_.value,
                     index(has_inner ? compile::index_symbol(kernel_.outer_loops) : 0));
}

void Printer::write_result(CodeWriter& out, std::string_view state) const {
  out.line("b0[{}] = R::result({});", index(kernel_.target.index.front()), state);
}

void write_loops(CodeWriter& out, const Printer& printer, int first, int end,
                 const std::function<void()>& body) {
  if (first >= end) return body();
  const std::string extent = printer.index(printer.kernel().extents[first]);
  out.block(
      fmt::format("for (i64 x{0} = 0; x{0} < {1}; ++x{0}) {{", first, extent),
      [&] { write_loops(out, printer, first + 1, end, body); }, "}");
}

}  // namespace diverge::backends
