// The compiler's graph: a list of instructions in SSA form, over a small closed set of primitives.
//
// A value is a dtype and symbolic sizes. It has no strides and no address: what eager mode would alias is
// kept on the side (capture/memory.h), and is gone after functionalization. Index expressions use the symbols
// i0, i1, ... (`index_symbol`) for the position in the result, or for Update and Scatter in the source.
//
// The graph that reaches loops::lower has no Composite and no Write, and has complex values only as inputs,
// outputs, and operands or results of Bitcast and Library.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "engine/ir/program.h"
#include "engine/symbolic/shape_env.h"

namespace diverge::compile {

using symbolic::Cond;
using symbolic::Expr;
using symbolic::Exprs;
using symbolic::ShapeEnv;

using ValueId = int;
using ValueIds = std::vector<ValueId>;

struct TensorType {
  DType dtype = DType::Float32;
  Exprs sizes;

  int rank() const { return static_cast<int>(sizes.size()); }
  bool operator==(const TensorType&) const = default;
};

// Floats follow C's <math.h>, in the operands' own precision. Integers wrap, and nothing traps.
// Only Select sees float16 and bfloat16; only Not, And, Or, Xor, Select and the comparisons see bool.
// clang-format off
enum class ScalarOp : uint8_t {
  // One float operand. Round takes ties to even, and SignBit gives a bool.
  Floor, Ceil, Round, Trunc, Sqrt, Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Sin, Cos, Tan, Asin, Acos, Atan,
  Sinh, Cosh, Tanh, Asinh, Acosh, Atanh, Erf, Erfc, Lgamma, SignBit,
  Neg, Abs,    // one integer or float
  Not,         // one bool or integer, bit by bit
  Real, Imag,  // one complex operand; the result has its real type

  Atan2, Hypot, CopySign,  // two floats
  Add, Sub, Mul,
  Div, Rem,      // C's / and % (fmod); an integer divided by zero gives 0 for both
  Pow,           // a negative integer power is 0, unless the base is 1 or -1
  Min, Max,      // NaN if either operand is
  And, Or, Xor,  // bools or integers
  Shl, Shr,      // integers; a count outside [0, bits) shifts everything out, and Shr keeps the sign
  Eq, Ne, Lt, Le,  // give bool
  Complex,         // from two floats

  Select,  // bool, if true, if false
};
// clang-format on

// How elements are combined. Min and Max keep NaN, and on bools are "all" and "any". Sum and Prod do not see
// bools, and only Replace sees the half types.
enum class Combiner : uint8_t {
  Sum,
  Prod,
  Min,
  Max,
  ArgMin,     // Reduce over one dimension: the first int64 index of the extreme, where NaN beats any number
  ArgMax,     // likewise
  LogAddExp,  // Scan only
  Replace,    // Scatter only
};

struct Instruction;

namespace prim {

// Applies `op` to operands of the same sizes and, but for Select's condition, the same dtype.
// Until split_complex, Neg, Add, Sub, Mul, Div, Eq, Ne and Select also take complex operands.
struct Map {
  ScalarOp op = ScalarOp::Add;
  bool operator==(const Map&) const = default;
};

// To the result's dtype. To bool is != 0; integers wrap; a float goes to an integer by truncation to int64
// (INT64_MIN if it does not fit) and then wraps; everything goes to and from a half type through float32.
struct Convert {
  bool operator==(const Convert&) const = default;
};

// No operands. `value` is a bool, int64 or double, which is converted to the result's dtype as by Convert.
struct Full {
  Arg value;
  bool operator==(const Full&) const = default;
};

// No operands. An int64 result whose elements are `value`, which may use index symbols.
struct Iota {
  Expr value;
  bool operator==(const Iota&) const = default;
};

// result[i] = operand[index(i)], with one expression for each dimension of the operand. Always in bounds.
struct Reindex {
  Exprs index;
  bool operator==(const Reindex&) const = default;
};

// The same elements in row-major order.
struct Reshape {
  bool operator==(const Reshape&) const = default;
};

// The same bytes in row-major order, with another dtype and any sizes that fit.
struct Bitcast {
  bool operator==(const Bitcast&) const = default;
};

// (base, source): a copy of base with result[index(i)] = source[i], in row-major order of i. Always in
// bounds.
struct Update {
  Exprs index;
  bool operator==(const Update&) const = default;
};

// One or more operands that have the same dtype, and the same sizes except along `dim`.
struct Cat {
  int dim = 0;
  bool operator==(const Cat&) const = default;
};

// Removes `dims`, which ascend and may be none. Over no elements it gives the combiner's identity.
// Until split_complex, Sum also takes complex operands, here and in Scan and Scatter.
struct Reduce {
  Combiner combiner = Combiner::Sum;
  std::vector<int> dims;
  bool operator==(const Reduce&) const = default;
};

// The inclusive prefixes along `dim`.
struct Scan {
  Combiner combiner = Combiner::Sum;
  int dim = 0;
  bool operator==(const Scan&) const = default;
};

// (source, an int64 index for each of its one or more dimensions), where the indices have the result's sizes:
// result[i] = source[index0[i], index1[i], ...], or zero where any index is out of bounds.
struct Gather {
  bool operator==(const Gather&) const = default;
};

// (base, source, an int64 index for each of base's one or more dimensions), where the indices have the
// source's sizes: a copy of base into which each source[i] is combined at [index0[i], index1[i], ...], in
// row-major order of i. An element with any index out of bounds is skipped.
struct Scatter {
  Combiner combiner = Combiner::Replace;
  bool operator==(const Scatter&) const = default;
};

// No results. Throws InvalidProgram(message) unless every element of the bool operand is true.
struct Assert {
  std::string message;
  bool operator==(const Assert&) const = default;
};

// No results. Binds an unbacked symbol to the value of the 0-d int64 operand.
struct Item {
  symbolic::Symbol symbol;
  bool operator==(const Item&) const = default;
};

// An op that is called rather than compiled. Its operands are only read, and its results are new contiguous
// tensors: a custom op that writes to an argument gets a copy, which becomes a further result. A size of a
// result that is exactly one of `binds` binds that symbol; any other size is promised, and has to be checked.
struct Library {
  std::shared_ptr<const Node> call;  // its Refs index the operands
  std::vector<int> scalars;          // 0-d operands that the op takes as Python scalars
  std::vector<int> written;          // operands that the op writes to, in the order of the further results
  std::vector<symbolic::Symbol> binds;
  bool operator==(const Library& other) const;
};

// Until decompose: a catalog op as it was captured, with the primitives that its rule gave for it.
struct Composite {
  const Op* op = nullptr;
  std::vector<Instruction> body;
  bool operator==(const Composite& other) const;
};

// Until functionalize: (destination, source) of one type, and no results. Overwrites the destination, and so
// every value that shares its memory.
struct Write {
  bool operator==(const Write&) const = default;
};

}  // namespace prim

using Primitive =
    std::variant<prim::Map, prim::Convert, prim::Full, prim::Iota, prim::Reindex, prim::Reshape,
                 prim::Bitcast, prim::Update, prim::Cat, prim::Reduce, prim::Scan, prim::Gather,
                 prim::Scatter, prim::Assert, prim::Item, prim::Library, prim::Composite, prim::Write>;

struct Instruction {
  Primitive primitive;
  ValueIds operands;
  ValueIds results;

  template <class T>
  const T* as() const {
    return std::get_if<T>(&primitive);
  }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(primitive);
  }
};

// Inputs may come with any strides, are never zero tensors, and are only read. Each output is delivered
// contiguous on storage of its own, even if it is an input or is listed twice.
struct Graph {
  std::vector<TensorType> values;  // by id; passes leave behind entries that nothing defines
  ValueIds inputs;
  std::vector<Instruction> instructions;
  ValueIds outputs;

  // The reference is good until the next value is added.
  const TensorType& type(ValueId value) const { return values[value]; }
  ValueId add_value(TensorType type);
  // Appends an instruction with one result.
  ValueId add(Primitive primitive, ValueIds operands, TensorType type);
};

Expr index_symbol(int dim);
// i0, i1, ...
Exprs identity_index(int rank);
// `expr` with each index symbol replaced by its entry in `position`.
Expr at(const Expr& expr, const Exprs& position);

int arity(ScalarOp op);
// For operands of type `operand`.
DType result_type(ScalarOp op, DType operand);

// Whether the instruction must run even if nothing uses its results.
bool has_effect(const Instruction& instruction);

std::string_view name(ScalarOp op);
std::string_view name(Combiner combiner);
std::string_view name(const Primitive& primitive);
// "float32[s0, 3]"
std::string to_string(const TensorType& type);
std::string to_string(const Graph& graph);

}  // namespace diverge::compile
