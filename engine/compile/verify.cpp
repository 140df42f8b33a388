#include <algorithm>

#include "engine/compile/joint.h"
#include "engine/core/error.h"

namespace diverge::compile {
namespace {

bool takes(ScalarOp op, DType dtype) {
  if (op == ScalarOp::Select) return true;
  if (kHalves.contains(dtype)) return false;
  switch (op) {
    case ScalarOp::Real:
    case ScalarOp::Imag: return is_complex(dtype);
    case ScalarOp::Eq:
    case ScalarOp::Ne: return true;
    case ScalarOp::Lt:
    case ScalarOp::Le: return !is_complex(dtype);
    case ScalarOp::Neg:
    case ScalarOp::Add:
    case ScalarOp::Sub:
    case ScalarOp::Mul:
    case ScalarOp::Div: return dtype != DType::Bool;
    case ScalarOp::Abs:
    case ScalarOp::Rem:
    case ScalarOp::Pow:
    case ScalarOp::Min:
    case ScalarOp::Max: return kNumbers.contains(dtype);
    case ScalarOp::Not:
    case ScalarOp::And:
    case ScalarOp::Or:
    case ScalarOp::Xor: return !is_inexact(dtype);
    case ScalarOp::Shl:
    case ScalarOp::Shr: return is_integer(dtype);
    default: return is_float(dtype);
  }
}

class Verifier {
 public:
  Verifier(const Graph& graph, const ShapeEnv& env, Level level)
      : graph_(graph), env_(env), level_(level), defined_(graph.values.size()) {}

  void run() {
    for (ValueId input : graph_.inputs) define(input);
    for (const Instruction& instruction : graph_.instructions) visit(instruction);
    current_ = nullptr;
    for (ValueId output : graph_.outputs) use(output);
  }

  void operator()(const prim::Map& map) {
    counts(arity(map.op), 1);
    const size_t first = map.op == ScalarOp::Select ? 1 : 0;
    const DType dtype = operand(first).dtype;
    expect(first == 0 || operand(0).dtype == DType::Bool, "the condition is not bool");
    expect(takes(map.op, dtype), "the op does not take this dtype");
    expect(result().dtype == result_type(map.op, dtype), "the result has the wrong dtype");
    for (size_t i = 0; i < current_->operands.size(); ++i) {
      expect(i < first || operand(i).dtype == dtype, "the operands differ in dtype");
      same_sizes(operand(i).sizes, result().sizes);
    }
  }
  void operator()(const prim::Convert& /*convert*/) {
    counts(1, 1);
    same_sizes(operand(0).sizes, result().sizes);
  }
  void operator()(const prim::Full& full) {
    counts(0, 1);
    expect(full.value.is_number(), "the value is not a number");
  }
  void operator()(const prim::Iota& /*iota*/) {
    counts(0, 1);
    expect(result().dtype == DType::Int64, "the result is not int64");
  }
  void operator()(const prim::Reindex& reindex) {
    counts(1, 1);
    keeps_dtype(1);
    expect(reindex.index.size() == operand(0).sizes.size(), "the index does not match the operand's rank");
  }
  void operator()(const prim::Reshape& /*reshape*/) {
    counts(1, 1);
    keeps_dtype(1);
    same_bytes();
  }
  void operator()(const prim::Bitcast& /*bitcast*/) {
    counts(1, 1);
    same_bytes();
  }
  void operator()(const prim::Update& update) {
    counts(2, 1);
    keeps_dtype(2);
    same_sizes(operand(0).sizes, result().sizes);
    expect(update.index.size() == result().sizes.size(), "the index does not match the base's rank");
  }
  void operator()(const prim::Cat& cat) {
    counts(std::max<size_t>(current_->operands.size(), 1), 1);
    keeps_dtype(current_->operands.size());
    for (size_t i = 0; i < current_->operands.size(); ++i) {
      expect(cat.dim >= 0 && cat.dim < operand(i).rank(), "the dimension is out of range");
      same_sizes(operand(i).sizes, result().sizes, cat.dim);
    }
  }
  void operator()(const prim::Reduce& reduce) {
    counts(1, 1);
    const bool locates = reduce.combiner == Combiner::ArgMin || reduce.combiner == Combiner::ArgMax;
    expect(result().dtype == (locates ? DType::Int64 : operand(0).dtype), "the result has the wrong dtype");
    expect(!locates || reduce.dims.size() == 1, "an index is found along exactly one dimension");
    expect(result().sizes.size() + reduce.dims.size() == operand(0).sizes.size(), "the ranks do not match");
  }
  void operator()(const prim::Scan& scan) {
    counts(1, 1);
    keeps_dtype(1);
    same_sizes(operand(0).sizes, result().sizes);
    expect(scan.dim >= 0 && scan.dim < result().rank(), "the dimension is out of range");
  }
  void operator()(const prim::Gather& /*gather*/) { indexed(1); }
  void operator()(const prim::Scatter& /*scatter*/) {
    indexed(2);
    same_sizes(operand(0).sizes, result().sizes);
  }
  void operator()(const prim::Assert& /*check*/) {
    counts(1, 0);
    expect(operand(0).dtype == DType::Bool, "the condition is not bool");
  }
  void operator()(const prim::Item& /*item*/) {
    counts(1, 0);
    expect(operand(0) == TensorType{DType::Int64, {}}, "the operand is not a 0-d int64");
  }
  void operator()(const prim::Library& library) {
    expect(library.written.size() <= current_->results.size(), "a written operand has no result");
  }
  void operator()(const prim::Composite& /*composite*/) {
    expect(level_ < Level::Decomposed, "it should have been decomposed");
  }
  void operator()(const prim::Write& /*write*/) {
    counts(2, 0);
    expect(level_ < Level::Functional, "it should have been functionalized");
    expect(operand(0).dtype == operand(1).dtype, "the operands differ in dtype");
    same_sizes(operand(0).sizes, operand(1).sizes);
  }

 private:
  void visit(const Instruction& instruction) {
    current_ = &instruction;
    for (ValueId value : instruction.operands) use(value);
    std::visit(*this, instruction.primitive);
    // A body is checked once it has been inlined.
    for (ValueId value : instruction.results) define(value);
    if (const auto* composite = instruction.as<prim::Composite>()) {
      for (const Instruction& inner : composite->body) {
        for (ValueId value : inner.results) defined_.at(value) = true;
      }
    }
    if (level_ < Level::Real || instruction.is<prim::Bitcast>() || instruction.is<prim::Library>()) return;
    for (const ValueIds* values : {&instruction.operands, &instruction.results}) {
      for (ValueId value : *values) expect(!is_complex(graph_.type(value).dtype), "it is still complex");
    }
  }

  void expect(bool holds, std::string_view complaint) const {
    if (holds) return;
    throw InternalError("{}: {}", current_ == nullptr ? "return" : name(current_->primitive), complaint);
  }
  void use(ValueId value) const {
    expect(value >= 0 && value < defined_.size() && defined_[value], "a value is used before it is defined");
  }
  void define(ValueId value) {
    expect(value >= 0 && value < defined_.size() && !defined_[value], "a value is defined twice");
    defined_[value] = true;
  }

  const TensorType& operand(size_t position) const { return graph_.type(current_->operands[position]); }
  const TensorType& result() const { return graph_.type(current_->results[0]); }

  void counts(size_t operands, size_t results) const {
    expect(current_->operands.size() == operands && current_->results.size() == results,
           "it has the wrong number of operands or results");
  }
  void keeps_dtype(size_t operands) const {
    for (size_t i = 0; i < operands; ++i) expect(operand(i).dtype == result().dtype, "the dtypes differ");
  }
  void same_sizes(const Exprs& a, const Exprs& b, int except = -1) const {
    expect(a.size() == b.size(), "the ranks differ");
    for (int dim = 0; dim < a.size(); ++dim) {
      if (dim == except || a[dim] == b[dim]) continue;
      const std::optional<int64_t> left = known(a[dim]);
      const std::optional<int64_t> right = known(b[dim]);
      expect(!left || !right || left == right, "the sizes differ");
    }
  }
  // An assertion may fix an unbacked size to a value that an earlier one rules out. The graph then stops
  // there.
  std::optional<int64_t> known(const Expr& size) const {
    if (size.is_constant()) return size.constant();
    return size.contains(symbolic::SymbolKind::Unbacked) ? std::nullopt : env_.hint(size);
  }
  std::optional<double> bytes(const TensorType& type) const {
    double count = element_size(type.dtype);
    for (const Expr& size : type.sizes) {
      const std::optional<int64_t> hint = known(size);
      if (!hint) return std::nullopt;
      count *= static_cast<double>(*hint);
    }
    return count;
  }
  void same_bytes() const {
    const std::optional<double> before = bytes(operand(0));
    const std::optional<double> after = bytes(result());
    expect(!before || !after || before == after, "the number of bytes changes");
  }
  // The operands from `first` on index operand 0.
  void indexed(size_t first) const {
    expect(current_->operands.size() > first, "it has no indices");
    counts(first + operand(0).sizes.size(), 1);
    keeps_dtype(first);
    for (size_t i = first; i < current_->operands.size(); ++i) {
      expect(operand(i).dtype == DType::Int64, "an index is not int64");
      same_sizes(operand(i).sizes, first == 1 ? result().sizes : operand(1).sizes);
    }
  }

  const Graph& graph_;
  const ShapeEnv& env_;
  Level level_;
  std::vector<bool> defined_;
  const Instruction* current_ = nullptr;
};

}  // namespace

void verify(const Graph& graph, const ShapeEnv& env, Level level) { Verifier(graph, env, level).run(); }

}  // namespace diverge::compile
