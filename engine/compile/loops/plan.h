// The loop IR: a schedule of kernels and host steps over buffers. Every backend takes the same plan.
//
// A kernel is one perfect loop nest, whose variables are the index symbols i0, i1, ... Its body computes one
// scalar at each point, and its role says what becomes of that scalar. No kernel can fail, and none sees a
// complex number.
#pragma once

#include <array>

#include "engine/compile/graph.h"

namespace diverge::compile::loops {

using BufferId = int;
using StorageId = int;
// A position in a kernel's body.
using OperationId = int;
inline constexpr int kNone = -1;

// A layout for a block of memory. All but inputs and views of them are contiguous, and fill their storage.
struct Buffer {
  TensorType type;
  Exprs strides;
  StorageId storage = 0;  // the id of some buffer; buffers with the same one share memory
};

struct Access {
  BufferId buffer = kNone;
  Exprs index;  // always in bounds
  bool operator==(const Access&) const = default;
};

struct Operation {
  enum class Kind : uint8_t {
    Number,  // a float64: `number`
    Index,   // an int64: `access.index[0]`, in which a division by zero gives any value
    Load,    // the element at `access`
    Gather,  // the element of `access.buffer` at the address that the operand gives; zero if that is negative
    Convert,  // as prim::Convert
    Map,      // as prim::Map
  };

  Kind kind = Kind::Number;
  DType dtype = DType::Float64;
  ScalarOp op = ScalarOp::Add;
  std::array<OperationId, 3> operands = {kNone, kNone, kNone};
  double number = 0;
  Access access;
};

struct Kernel {
  enum class Role : uint8_t {
    Store,    // to `target`, which differs from point to point, so that any order will do
    Reduce,   // combines over the inner loops, and stores once for each point of the outer ones
    Scan,     // likewise, but stores at every point
    Scatter,  // combines into `target.buffer` at `address`, in order, unless the address is negative
  };

  Role role = Role::Store;
  Combiner combiner = Combiner::Replace;
  Exprs extents;        // outermost first
  int outer_loops = 0;  // the rest are the inner ones, which only Reduce and Scan have
  std::vector<Operation> body;
  OperationId value = kNone;
  OperationId address = kNone;
  Access target;

  OperationId add(Operation operation);
  DType value_type() const { return body[value].dtype; }
  DType target_type() const;
};

// A library call. It brings the storage of its results.
struct LibraryCall {
  struct BoundSize {
    int result = 0;
    int dim = 0;
    symbolic::Symbol symbol;
  };

  prim::Library library;
  std::vector<BufferId> operands;
  std::vector<BufferId> results;
  std::vector<BoundSize> binds;
};

// Binds a symbol to the value of a 0-d int64 buffer.
struct Bind {
  BufferId buffer = kNone;
  symbolic::Symbol symbol;
};

// Throws InvalidProgram(message) unless a 0-d bool buffer is true.
struct Require {
  BufferId buffer = kNone;
  std::string message;
};

// An assertion is skipped if one of its symbols belongs to a graph that has not run.
using Step = std::variant<Kernel, LibraryCall, Bind, Require, symbolic::Assertion>;

struct Plan {
  std::vector<Buffer> buffers;  // by id; passes leave behind entries that nothing uses
  std::vector<BufferId> inputs;
  std::vector<Step> steps;
  std::vector<BufferId> outputs;  // each on storage of its own

  StorageId storage(BufferId buffer) const { return buffers[buffer].storage; }
  // Whether one of `among` is on `storage`.
  bool holds(StorageId storage, const std::vector<BufferId>& among) const;
  // Moves every buffer on `from` to `to`.
  void merge_storage(StorageId from, StorageId to);
};

// What a step reads and what it writes. A Scatter's target counts only as written.
std::vector<BufferId> reads(const Step& step);
std::vector<BufferId> writes(const Step& step);

Expr size_in_bytes(const Buffer& buffer);

// For each storage, the last step that reads or writes it; kNone if none does.
std::vector<int> last_uses(const Plan& plan);

// Whether the kernel stores to each element of its target, with the loops as the target's dimensions.
bool fills_target(const Plan& plan, const Kernel& kernel);
// The buffer that the step copies as it is, to fill another of the same type; kNone if it does anything else.
BufferId copied_buffer(const Plan& plan, const Step& step);
// Whether `index` is i0, i1, ...
bool is_identity(const Exprs& index);
bool has_zero(const Exprs& sizes);
Exprs row_major_strides(const Exprs& sizes);
// In elements from the start of the buffer.
Expr address_of(const Exprs& index, const Exprs& strides);

// Throws InternalError, naming the step, if the plan breaks a rule of this header or reads what is not
// written.
void verify(const Plan& plan);

std::string to_string(const Plan& plan);

// Appends a hash for each kind of kernel, of fusion and of shared storage in the plan.
void add_features(const Plan& plan, std::vector<uint64_t>& features);

}  // namespace diverge::compile::loops
