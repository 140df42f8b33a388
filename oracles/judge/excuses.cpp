#include "oracles/judge/excuses.h"

#include <algorithm>

#include "engine/core/error.h"
#include "engine/core/text.h"

namespace diverge {
namespace {

// The first row that matches decides. Classes go by name, because they move between releases. The facts that
// are not PyTorch's own words come from python/diverge/failures.py.
constexpr Excuse kExcuses[] = {
    {"No space left on device|Disk quota exceeded|File size limit exceeded|File too large", Ruling::Machine,
     "there is no room for temporary files; free some, or set TMPDIR", "all",
     "fatal error: error writing to /tmp/cc1.s: No space left on device"},
    {"Read-only file system|Too many open files|Input/output error", Ruling::Machine,
     "temporary files cannot be used; check TMPDIR and `ulimit -n`", "all", "[Errno 24] Too many open files"},
    {"failed to map segment from shared object|cannot map zero-fill pages", Ruling::Machine,
     "compiled code cannot be loaded: TMPDIR is mounted noexec, or memory is short", "all",
     "kernel.so: failed to map segment from shared object"},
    {"virtual memory exhausted|cc1plus: out of memory|Killed signal terminated program|[Errno 12]|can't "
     "start new thread|Resource temporarily unavailable",
     Ruling::Machine, "there is not enough memory, or too low a limit on processes", "all",
     "g++: fatal error: Killed signal terminated program cc1plus"},
    {"class InvalidCxxCompiler\n|cannot execute*cc1plus", Ruling::Machine,
     "Inductor has no C++ compiler; install g++, or set CXX", "all", "class InvalidCxxCompiler\n"},
    {"fatal error: Python.h: No such file|fatal error: omp.h: No such file", Ruling::Machine,
     "Inductor lacks the headers of Python or OpenMP", "all",
     "main.cpp:3:10: fatal error: Python.h: No such file or directory"},
    {"class TritonMissing\n|class GPUTooOldForTriton\n", Ruling::Machine,
     "Triton is missing, or cannot use this GPU", "2.6 on", "class TritonMissing\n"},
    {"class MachineTrouble\n", Ruling::Machine, "this machine cannot build and load C++", "all",
     "class MachineTrouble\n"},
    {"an op needs the value of an unbacked size\n", Ruling::DataDependent,
     "a library op needs the value of an unbacked size", "all",
     "an op needs the value of an unbacked size\nCould not guard on data-dependent expression"},
    {"the program's own code needs the value of an unbacked size\n", Ruling::Declined,
     "the program branches on data", "all", "the program's own code needs the value of an unbacked size\n"},
    {"non-broadcasting semantics require", Ruling::DataDependent,
     "an unbacked size is presumed not to be a 1 that broadcasts", "2.8 on",
     "non-broadcasting semantics require u0 == 5"},
    {"Dynamo cannot match an unbacked size\n*at non-singleton dimension", Ruling::DataDependent,
     "the same presumption, while Dynamo traces; later, a broadcast that fails is the compiler's own",
     "before 2.9",
     "Dynamo cannot match an unbacked size\nThe size of tensor a (u0) must match the size of tensor b (5) at "
     "non-singleton dimension 0"},
    {"Dynamo cannot match an unbacked size\n*should be broadcastable to", Ruling::DataDependent,
     "the same presumption, where the size's range leaves 1 as the only match", "seen on 2.16",
     "Dynamo cannot match an unbacked size\nAttempting to broadcast a dimension of length u0 at -1! "
     "Mismatching "
     "argument at index 1 had torch.Size([u0]); but expected shape should be broadcastable to [3]"},
    {"the size of the result depends on data\n*expected size 1==", Ruling::DataDependent,
     "the same presumption: Inductor has put the other operand's size in its place", "2.8 on",
     "the size of the result depends on data\nexpected size 1==5, stride 1==1 at dim=0"},
    {"\nObserved exception|\nRuntimeError when making fake tensor call", Ruling::Counts,
     "Dynamo words it as a graph break, but the program raises when it is traced", "2.7 on",
     "class Unsupported\nObserved exception"},
    {"class Unsupported\n|class UserError\n|class UncapturedHigherOrderOpError\n|class "
     "UnsupportedOperatorException\n|class DynamicOutputShapeException\n|class "
     "DataDependentOutputException\n",
     Ruling::Declined, "the compiler does not support the program", "all",
     "class Unsupported\nCall to `torch._dynamo.graph_break()`"},
    {"class ConstraintViolationError\n", Ruling::Declined, "the program contradicts a dynamic mark", "all",
     "class ConstraintViolationError\n"},
    {"class RecompileError\n|class RecompileLimitExceeded\n|class FailOnRecompileLimitHit\n|class "
     "FailOnCacheLimitHit\n|Detected recompile when torch.compile stance is",
     Ruling::Declined, "the program limits recompilation", "all", "class FailOnRecompileLimitHit\n"},
    {"class InvalidBackend\n|torch.compile*not supported on |torch.compile*not supported for |not yet "
     "supported for torch.compile|Dynamo is not supported on Python",
     Ruling::Declined, "this build cannot compile so", "all",
     "torch.compile is not supported on Python 3.14+"},
    {"found no compiled frames|Detected that you are using FX to", Ruling::Declined, "nothing was compiled",
     "all", "torch.compile with fullgraph=True found no compiled frames"},
    {"fatal error: *: No such file or directory", Ruling::Declined,
     "this build lacks a header that the program needs", "all",
     "vec.h:4:10: fatal error: sleef.h: No such file or directory"},
    {"does not currently support double backward|Trying to backward through the graph a second time|compiled "
     "with non-empty donated buffers",
     Ruling::Declined, "a compiled graph is one autograd node, for one backward pass", "all",
     "torch.compile with aot_autograd does not currently support double backward"},
    {"aot_autograd() does not yet handle|Encountered aliased inputs that are mutated in the "
     "graph|encountered a mutation on a view chain|functionalization encountered a tensor being mutated that "
     "has internal overlap|Found a*input*the backward*not supported",
     Ruling::Declined, "AOTAutograd does not take this write", "all",
     "aot_autograd() does not yet handle input mutations on views with different dtypes"},
    {"but no autograd formula was registered", Ruling::Declined,
     "a custom op without a backward is given an input that requires grad", "2.4 on",
     "Trying to backward through mine.op.default but no autograd formula was registered."},
    {"Found a custom (non-ATen) operator", Ruling::Declined, "a custom op may not return an alias", "all",
     "Found a custom (non-ATen) operator whose output has alias annotations"},
    {"are currently not allowed on tensor subclasses|ANY output aliasing *is currently unsupported|we "
     "encountered a tensor subclass where we guessed its",
     Ruling::Declined, "AOTAutograd does not take this use of a subclass", "2.2 on",
     "Metadata mutations are currently not allowed on tensor subclasses"},
    {"output of CUDAGraphs that has been overwritten", Ruling::Declined, "a CUDA graph reuses its outputs",
     "all", "accessing tensor output of CUDAGraphs that has been overwritten by a subsequent run"},
    {"modified by an inplace operation", Ruling::Optional,
     "a tensor was written before backward, and the two sides need not save the same tensors", "all",
     "one of the variables needed for gradient computation has been modified by an inplace operation"},
    {"its base or another view of its base has been modified inplace", Ruling::Optional,
     "the base of a view that autograd cannot update was written, which eager notices only once it is used",
     "all", "Output 0 is a view and its base or another view of its base has been modified inplace."},
    {"refer to a single memory location|refers to a single memory location", Ruling::Optional,
     "overlapping writes", "all",
     "more than one element of the written-to tensor refers to a single memory location"},
    // The class alone does not say so: PyTorch also raises it where one of its own passes has gone wrong.
    {"not implemented for '|not implemented yet|is not implemented|not yet implemented|not yet supported|"
     "no rule registered for|NYI: |\nNYI|NotImplementedError: * are supported in ",
     Ruling::NotImplemented, "the compiler says that it lacks an operation", "all",
     "There was no rule registered for HigherOrderOperator cond"},
};

// Where the first of the alternatives that occurs begins.
size_t find_pattern(std::string_view pattern, std::string_view text) {
  for (const std::string& alternative : split(pattern, '|')) {
    const std::vector<std::string> parts = split(alternative, '*');
    const size_t start = text.find(parts.front());
    size_t position = start;
    for (const std::string& part : parts) {
      position = text.find(part, position);
      if (position != std::string_view::npos) position += part.size();
    }
    if (position != std::string_view::npos) return start;
  }
  return std::string_view::npos;
}

const std::string& evidence_of(const Failure& failure) {
  return failure.evidence.empty() ? failure.message : failure.evidence;
}

}  // namespace

std::span<const Excuse> excuses() { return kExcuses; }

bool matches(std::string_view pattern, const Failure& failure) {
  return !pattern.empty() && find_pattern(pattern, evidence_of(failure)) != std::string_view::npos;
}

const Excuse* excuse_for(const Failure& failure) {
  if (failure.kind != FailureKind::Raised) return nullptr;
  const auto* found = std::find_if(std::begin(kExcuses), std::end(kExcuses),
                                   [&](const Excuse& excuse) { return matches(excuse.pattern, failure); });
  return found == std::end(kExcuses) ? nullptr : found;
}

void rule_out_machine(const Failure& failure) {
  const Excuse* excuse = excuse_for(failure);
  if (excuse == nullptr || excuse->ruling != Ruling::Machine) return;
  const bool names_class = excuse->pattern.starts_with("class ");
  const std::string& evidence = evidence_of(failure);
  const std::string words =
      names_class ? failure.message : evidence.substr(find_pattern(excuse->pattern, evidence));
  throw EnvironmentError("{} ({})", excuse->reason, words.substr(0, words.find('\n')));
}

}  // namespace diverge
