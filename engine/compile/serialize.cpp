// The disk cache's format. One description of each type, `fields`, serves both writing and reading.
#include <cstring>
#include <type_traits>

#include "engine/compile/unit.h"

namespace diverge::compile {
namespace {

using symbolic::Atom;
using symbolic::Monomial;

// clang-format off
auto fields(symbolic::Symbol& x) { return std::tie(x.kind, x.id); }
auto fields(symbolic::Range& x) { return std::tie(x.low, x.high); }
auto fields(symbolic::Source& x) { return std::tie(x.argument, x.property, x.dim, x.of_base, x.of_twin); }
auto fields(symbolic::SymbolInfo& x) { return std::tie(x.symbol, x.range, x.hint, x.source, x.replacement); }
auto fields(symbolic::Assertion& x) { return std::tie(x.condition, x.message, x.presumed); }
auto fields(Atom& x) { return std::tie(x.kind, x.symbol, x.left, x.right); }
auto fields(Ref& x) { return std::tie(x.id); }
auto fields(Slice& x) { return std::tie(x.bounds); }
auto fields(Node& x) { return std::tie(x.kind, x.op, x.callee, x.args, x.keywords); }
auto fields(prim::Map& x) { return std::tie(x.op); }
auto fields(prim::Full& x) { return std::tie(x.value); }
auto fields(prim::Iota& x) { return std::tie(x.value); }
auto fields(prim::Reindex& x) { return std::tie(x.index); }
auto fields(prim::Update& x) { return std::tie(x.index); }
auto fields(prim::Cat& x) { return std::tie(x.dim); }
auto fields(prim::Reduce& x) { return std::tie(x.combiner, x.dims); }
auto fields(prim::Scan& x) { return std::tie(x.combiner, x.dim); }
auto fields(prim::Scatter& x) { return std::tie(x.combiner); }
auto fields(prim::Assert& x) { return std::tie(x.message); }
auto fields(prim::Item& x) { return std::tie(x.symbol); }
auto fields(prim::Library& x) { return std::tie(x.call, x.scalars, x.written, x.binds); }
auto fields(prim::Composite& x) { return std::tie(x.op, x.body); }
auto fields(Instruction& x) { return std::tie(x.primitive, x.operands, x.results); }
auto fields(TensorType& x) { return std::tie(x.dtype, x.sizes); }
auto fields(Graph& x) { return std::tie(x.values, x.inputs, x.instructions, x.outputs); }
auto fields(Geometry& x) { return std::tie(x.sizes, x.strides, x.offset); }
auto fields(Slot& x) {
  return std::tie(x.argument, x.of_base, x.of_twin, x.dtype, x.rank, x.requires_grad, x.is_leaf, x.is_zero,
                  x.storage, x.same_as, x.twin, x.base, x.is_replayed);
}
auto fields(Signature& x) { return std::tie(x.kinds, x.slots); }
auto fields(LiteralGuard& x) { return std::tie(x.argument, x.value); }
auto fields(GeometryGuard& x) { return std::tie(x.slot, x.geometry); }
auto fields(Guards& x) { return std::tie(x.signature, x.literals, x.geometries); }
auto fields(Feed& x) { return std::tie(x.kind, x.index, x.strides); }
auto fields(View& x) { return std::tie(x.home, x.index, x.dtype, x.geometry); }
auto fields(Output& x) { return std::tie(x.kind, x.literal, x.integer, x.components, x.requires_grad); }
auto fields(WriteBack& x) { return std::tie(x.result, x.destination); }
auto fields(DeferredFailure& x) { return std::tie(x.kind, x.message); }
auto fields(Interface& x) {
  return std::tie(x.feeds, x.outputs, x.write_backs, x.results, x.gradients, x.backward_failure);
}
auto fields(Unit& x) { return std::tie(x.guards, x.env, x.forward_env, x.interface, x.forward, x.backward); }
// clang-format on

using ArgContent = std::variant<None, bool, int64_t, double, DType, std::string, Ref, Args, Slice, Ellipsis>;

template <class... Kinds>
void take_content(const Arg& arg, std::variant<Kinds...>& content) {
  ((arg.is<Kinds>() ? void(content.template emplace<Kinds>(*arg.get_if<Kinds>())) : void()), ...);
}

// Transfers values to or from bytes. While it writes, it changes no value.
class Archive {
 public:
  Archive() = default;
  explicit Archive(std::string_view bytes) : is_reading_(true), unread_(bytes) {}

  std::string take() { return std::move(written_); }

  template <class T>
  void operator()(T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
      raw(&value, sizeof value);
    } else if constexpr (!std::is_empty_v<T>) {
      std::apply([&](auto&... field) { ((*this)(field), ...); }, fields(value));
    }
  }

  void operator()(std::string& text) {
    text.resize(transferred(text.size()));
    raw(text.data(), text.size());
  }

  template <class T>
  void operator()(std::vector<T>& items) {
    items.resize(transferred(items.size()));
    for (T& item : items) (*this)(item);
  }

  template <class T>
  void operator()(std::optional<T>& value) {
    if (!transferred(value.has_value())) return;
    (*this)(is_reading_ ? value.emplace() : *value);
  }

  template <class T>
  void operator()(std::shared_ptr<const T>& pointer) {
    T value = transferred(is_reading_ ? T{} : *pointer);
    if (is_reading_) pointer = std::make_shared<const T>(std::move(value));
  }

  template <class... Kinds>
  void operator()(std::variant<Kinds...>& value) {
    const size_t index = transferred(value.index());
    size_t position = 0;
    if (is_reading_) ((position++ == index ? void(value.template emplace<Kinds>()) : void()), ...);
    std::visit(*this, value);
  }

  void operator()(const Op*& op) {
    const int index = transferred(op == nullptr ? -1 : op->index);
    if (is_reading_ && index >= 0) op = &catalog().at(index);
  }

  void operator()(Arg& arg) {
    ArgContent content;
    take_content(arg, content);
    (*this)(content);
    if (is_reading_) std::visit([&](auto& one) { arg = std::move(one); }, content);
  }

  void operator()(Monomial& term) {
    (*this)(term.coefficient);
    (*this)(term.factors);
  }

  void operator()(Expr& expr) {
    const int64_t constant = transferred(expr.constant());
    std::vector<Monomial> terms = transferred(std::vector(expr.terms().begin(), expr.terms().end()));
    if (is_reading_) expr = Expr(constant, std::move(terms));
  }

  void operator()(Cond& condition) {
    const Expr value = transferred(condition.as_int());
    if (is_reading_) condition = Cond(value);
  }

  void operator()(ShapeEnv& env) {
    auto symbols = transferred(env.symbols());
    auto guards = transferred(env.guards());
    auto assertions = transferred(env.assertions());
    auto facts = transferred(env.facts());
    if (is_reading_) env = {std::move(symbols), std::move(guards), std::move(assertions), std::move(facts)};
  }

 private:
  // What was written, or what has been read in its place.
  template <class T>
  T transferred(T value) {
    (*this)(value);
    return value;
  }

  void raw(void* data, size_t size) {
    if (!is_reading_) {
      written_.append(static_cast<const char*>(data), size);
      return;
    }
    if (size > unread_.size()) throw InternalError("a cached graph ends early");
    std::memcpy(data, unread_.data(), size);
    unread_.remove_prefix(size);
  }

  bool is_reading_ = false;
  std::string written_;
  std::string_view unread_;
};

}  // namespace

std::string serialize(const Unit& unit) {
  Archive archive;
  archive(const_cast<Unit&>(unit));
  return archive.take();
}

Unit deserialize(std::string_view bytes) {
  Unit unit;
  Archive archive(bytes);
  archive(unit);
  return unit;
}

}  // namespace diverge::compile
