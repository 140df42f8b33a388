// A program: one function, the options that it is compiled with, and a list of steps that exercise it.
// Programs are plain values. docs/format.md gives their text form and the meaning of each part.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/core/tensor.h"
#include "engine/ir/construct.h"
#include "engine/ir/op.h"
#include "engine/ir/schema.h"

namespace diverge {

enum class NodeKind : uint8_t {
  Op,       // a catalog op: one argument for each parameter, and then the destination of an out= form
  Custom,   // one of the program's custom ops, with the arguments as the call spells them
  Foreign,  // outside the catalog ("torch.fft.rfft", "Tensor.ravel", "py.len"); torch target only
  Region,   // a construct that owns blocks
};

struct Block;

struct Node {
  NodeKind kind = NodeKind::Op;
  const Op* op = nullptr;
  Form form = Form::Functional;
  std::string callee;  // Custom and Foreign
  Args args;
  std::vector<std::string> keywords;  // unless it is an Op: the names of the last arguments
  std::vector<Ref> results;           // lists and tuples that a callee returns are flattened
  const Construct* region = nullptr;
  std::vector<Block> blocks;        // Region: one for each of its clauses
  const Construct* mode = nullptr;  // if not null, the node runs under it
  int line = 0;                     // in the file that it was read from; while minimizing, a tag
};

struct Block {
  std::vector<Node> nodes;
  Args results;
  std::vector<Ref> params;  // what its construct binds
};

// In SSA form. The parameters are the values 0 to arity - 1, and every id is below value_count.
struct Function {
  int arity = 0;
  int value_count = 0;
  Block body;

  Ref new_value() { return Ref{value_count++}; }
};

// The PyTorch API that a custom op is registered through.
enum class Registration : uint8_t {
  CustomOp,          // torch.library.custom_op
  Library,           // torch.library.Library.define, with the schema as written
  AutogradFunction,  // torch.autograd.Function, which compilers trace into
};

struct CustomOp {
  Schema schema;
  Registration registration = Registration::CustomOp;
  // Takes one value for each parameter of the schema, and runs without recording gradients.
  Function body;
  // Takes the same, and returns tensors with the results' metadata. Without one, the body is traced for that.
  std::optional<Function> shape;
  // Takes the same and then a gradient for each result. Returns a gradient or None for each parameter.
  std::optional<Function> backward;
  // For an op registered from C++: runs in place of the body, with list arguments flattened.
  std::function<std::vector<Value>(const std::vector<Value>&)> kernel;
};

enum class Dynamic : uint8_t { Off, Automatic, On };

struct Options {
  Dynamic dynamic = Dynamic::Automatic;
  bool fullgraph = false;
  // Empty, or the name of the other target's backend, means this target's default.
  std::string backend;
  // Compiler settings with literal values, named "dynamo.", "functorch.", "inductor.", "fx." or "native."
  // and then the setting. A target ignores those that it does not have.
  std::map<std::string, Arg> settings;
};

// Calls the function. `setup` takes nothing, runs eagerly, and returns the arguments.
struct CallStep {
  Function setup;
};

// The gradient that a backward step feeds to an output. Random is `integers(sizes, -8, 9, seed + i) / 4` for
// output i. Transposed holds the same values with the order of its strides reversed; Expanded is one 0.5.
enum class Cotangent : uint8_t { Ones, Random, Transposed, Expanded };

// Differentiates every output of an earlier call that requires grad, with respect to each tensor on which
// that call's set-up used `requires_grad`. A call has at most one backward step.
struct BackwardStep {
  int call = 0;  // counts calls, not steps
  Cotangent cotangent = Cotangent::Ones;
  int64_t seed = 0;
};

enum class Side : uint8_t { Input, Output };

// Under no_grad, adds one to an argument or output of an earlier call; a bool tensor is negated.
struct WriteStep {
  int call = 0;
  Side side = Side::Output;
  int index = 0;
};

// Forgets the compiler's memory, but keeps its disk cache.
struct RestartStep {};

using Step = std::variant<CallStep, BackwardStep, WriteStep, RestartStep>;

struct Program {
  Options options;
  std::vector<CustomOp> custom_ops;
  Function function;
  std::vector<Step> steps;
  // Takes nothing, and runs eagerly before the first step. The function and the set-ups reach what it returns
  // through `py.state`.
  Function state;

  // Null if there is no such op.
  const CustomOp* find_custom(std::string_view name) const;
  std::vector<const CallStep*> calls() const;
};

// Calls `visit` with every node of a block, each before the nodes inside it. `block` may be const or not.
template <class AnyBlock, class Visit>
void for_each_node(AnyBlock& block, Visit&& visit) {
  for (auto& node : block.nodes) {
    visit(node);
    for (auto& inner : node.blocks) for_each_node(inner, visit);
  }
}

// The node's op or callee as the text spells it: "add", "add_", "torch.fft.rfft", "if".
std::string node_name(const Node& node);

// The same without a name that the program has made up: "attr.my_" for "attr.my_scale".
std::string general_name(const Node& node);

// Calls `visit` with every node of the function and of the definitions in the state: the code that is
// compiled.
void for_each_compiled_node(const Program& program, const std::function<void(const Node&)>& visit);

bool is_definition(const Node& node);

// A statement that only stands for a name, or that moves values between names, and so computes nothing.
bool is_glue(const Node& node);

// The size of a program: the compiled nodes, not counting constants, reads of a tensor's sizes, and glue.
int count_ops(const Program& program);

// Whether the statement is of the Python around the tensor ops: a construct that the engine lacks, a phrase
// such as `py.len` or `method.append`, or a call that makes a module or the like.
bool is_host_node(const Node& node);
// Whether the program has state, or any such statement.
bool has_host_code(const Program& program);

// Whether the engine can run the program, which is whether it has no host code and makes no foreign call.
bool is_native(const Program& program);

// The canonical name of each value: x0, x1 for parameters, then t0, t1 for tensors and s0, s1 for scalars
// in the order of definition; f0 for a definition, and p0 for a block's parameter.
std::vector<std::string> value_names(const Function& function);

}  // namespace diverge
