// The ways to turn a function into a compiled one. The worker, exported scripts and blame all read these
// rows.
#pragma once

#include <span>
#include <string>

#include "oracles/torch/python/statements.h"
#include "oracles/trace.h"

namespace diverge {

struct CompilePath {
  std::string_view name;   // for --backend, and a program's `backend` option
  std::string_view stage;  // its last stage, as blame names it
  std::string_view after;  // the path that runs only the stages before that one, if there are any
  // Python, in which {0} is the function with the program's options after it. In {1} they are apart from it,
  // {2} is the device, and {3} holds the program's `triton.` settings.
  std::string_view call;
  // Python that the call needs. Imports come first, each on a line.
  std::string_view definitions;
  // More of it: modules of python/diverge/paths, each after those that it imports.
  std::string_view modules;

  std::string_view packages;  // that it needs besides PyTorch
  std::string_view since;     // the first release of PyTorch that it runs on
  int patience = 1;           // it may take this many times as long before that is a hang

  // A path that shares a part of the last stage, and so takes the blame if it fails too.
  std::string_view sibling;
  // The stage to blame when `after` can neither pass nor fail, if that is not `stage`.
  std::string_view unsure_stage;

  // It goes through torch.export, and promises the values of a valid call and nothing else: no gradients, no
  // errors, and no strides or aliasing.
  bool deploys = false;
  // Errors that are refusals, and errors that only eager mode has to raise; written as an Excuse's pattern.
  std::string_view refusals;
  std::string_view unchecked;
};

// Those that a user may name, the default first.
std::span<const CompilePath> compile_paths();
std::vector<std::string> compile_path_names();

// `forced` unless it is empty, else the program's backend if that is one of `known`, else the default.
std::string choose_path(const Options& options, const std::string& forced,
                        const std::vector<std::string>& known);

// Also finds the paths that only blame takes. Any other name is a backend of the user's, which is a stage of
// that name after PyTorch's decompositions. The result views `name`.
CompilePath path_named(std::string_view name);

// Leaves nothing in the compiled side's trace to hold against it that the path does not promise.
void apply_rules(const CompilePath& path, const Program& program, const Trace& eager, Trace& compiled);

// Whether the path runs kernels on a simulated GPU when programs are on this device.
bool simulates_gpu(std::string_view path, std::string_view device);
// What the ablation of a finding in such kernels says.
inline constexpr std::string_view kOnlySimulated = "on a GPU: not run; the kernels ran on a simulated one";

// A script that is printed for this device takes a GPU if it finds one, once it has been through
// `with_chosen_device`.
inline constexpr std::string_view kAnyDevice = "<any device>";
std::string with_chosen_device(std::string script);

// Writes the path's definitions, and returns the expression that compiles `fn`. Throws BadInput for a
// `triton.` setting that there is not.
std::string write_compile(python::Source& source, const CompilePath& path, const Options& options);

// For a worker, which imports the path's modules: statements that set `compiled` to the compiled `fn`.
std::string worker_compile(const Program& program, const CompilePath& path, const std::string& device);

}  // namespace diverge
