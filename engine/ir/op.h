// The op catalog: one row for each op, which everything else reads. Parsing, printing, default
// generation and attribute shrinking follow from a row. The rows are in catalog/, a file for each family.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/ir/arg.h"

namespace diverge {

enum class ParamKind : uint8_t {
  Tensor,
  Operand,  // a tensor or a Python scalar
  Tensors,  // a list of tensors
  Scalar,   // a Python bool, int or float
  Int,
  Float,
  Flag,
  Dim,
  Dims,     // a list of dimensions, or one
  Ints,     // a list of sizes, counts or offsets, or one
  Scalars,  // a list of Python scalars
  DType,
  Choice,     // one of a few strings
  Subscript,  // a list of ints, slices, None, ... and tensors
  Anything,
};

// Where an operand gives a finite result. Outside it the op is still valid, unless it divides integers by 0.
enum class Domain : uint8_t { Any, Positive, NonZero, Unit, Probability, AtLeastOne, Small };

struct Param {
  std::string_view name;  // the keyword that PyTorch's Python function takes
  ParamKind kind = ParamKind::Tensor;
  std::optional<Arg> fallback;  // the default; a parameter without one is required
  bool nullable = false;
  // If set, the dtypes of this operand (a mask, an index), which then takes no part in promotion.
  DTypeSet dtypes;
  // Operand shapes, for generation: a letter for each dimension, and '*' for leading batch dimensions; one
  // letter is one size throughout the row. "=" is the first operand's shape and "0" is 0-d. Empty is any
  // shape for the first operand, and one that broadcasts with it for the others.
  std::string_view shape;
  Domain domain = Domain::Any;
  // Typical values, for generation. For a Choice, the only valid ones.
  Args examples;
};

enum class Family : uint8_t {
  Unary,
  Binary,
  Ternary,
  Copy,
  Reduction,
  Scan,
  Sort,
  View,
  Movement,
  Indexing,
  DataDependent,
  Creation,
  Matmul,
  Activation,
  Network,
  // The families below are the rest of the language, and do not count as tensor ops.
  Input,   // data and annotations; all but `tensor` are only for the set-up of a call
  Scalar,  // Python arithmetic, and questions about a tensor's metadata
  Syntax,  // subscripts, checks and graph breaks
};

// How the dtype that an op computes in, and the dtype of its first result, follow from its operands.
// A `dtype` argument that is not None overrides both.
enum class DTypeRule : uint8_t {
  Same,        // every operand has one dtype, which is the result's
  First,       // the first operand's, whatever the others have
  Promote,     // the promoted type
  ToFloat,     // as Promote, but bool and integers become float32
  ToBool,      // computes as Promote, gives bool
  ToReal,      // computes as Promote, gives the real type of a complex one
  ToLong,      // computes as Promote, gives int64
  Accumulate,  // as Promote, but bool and integers become int64
  Own,         // the kernel and the compiler rule each work it out
};

enum class Aliasing : uint8_t {
  Fresh,
  View,       // of the first operand
  MaybeView,  // the first operand, a view of it or a copy, depending on its strides or dtype
};

// How far two correct implementations may differ. The judge's reference run follows from this.
enum class Accuracy : uint8_t {
  Exact,        // moves, selects or compares; never rounds
  Rounded,      // one correctly rounded operation, so exact whenever the true result is representable
  Accumulated,  // sums and products in any order; exact when no partial result can round
  Approximate,  // a few ulps off on any input
  Random,
  Uninitialized,
};

// x.op(y), x.op_(y) and op(x, y, out=z). The last two write to a tensor and have no results.
enum class Form : uint8_t { Functional, InPlace, Out };

inline constexpr int kVariadic = -1;

struct Op {
  std::string_view name;
  int index = 0;  // position in catalog()
  Family family = Family::Unary;
  std::vector<Param> params;
  int results = 1;  // or kVariadic
  DTypeRule rule = DTypeRule::Promote;
  DTypeSet dtypes = kAllTypes;  // what the promoted operands may be
  Aliasing aliasing = Aliasing::Fresh;
  Accuracy accuracy = Accuracy::Exact;
  bool differentiable = true;
  bool breaks_ties = false;  // a result or a gradient depends on which of several equal elements is chosen
  bool has_functional = true;
  bool has_in_place = false;
  bool has_out = false;
  // A function ("torch.add"), a method of the first operand (".view"), or a template in which {0}, {1} stand
  // for the arguments ("{0}[{1}]"). Functions and methods take required parameters by position, and others
  // by keyword where they differ from the default. The in-place form is the method NAME_, unless the op has
  // no functional form: then this spells the in-place one.
  std::string python;

  bool has(Form form) const;
  // The position of a parameter, or -1.
  int find_param(std::string_view param) const;
  bool is_tensor_op() const { return family < Family::Input; }
};

const std::vector<Op>& catalog();

// Null if there is no such op.
const Op* find_op(std::string_view name);
// For names written in our own source: throws InternalError if there is no such op.
const Op& op_named(std::string_view name);

std::string_view name(Family family);

// Fills in the defaults of the parameters that `args` stops short of.
Args with_defaults(const Op& op, Args args);

}  // namespace diverge
