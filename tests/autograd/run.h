// Runs a few statements under a Recorder, on float64 leaves named x0, x1 and so on.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "engine/autograd/recorder.h"
#include "engine/eager/evaluator.h"
#include "engine/ir/interpreter.h"
#include "engine/ir/text_format.h"

namespace diverge::autograd {

using Numbers = std::vector<double>;

inline Tensor tensor_of(const Sizes& sizes, const Numbers& values) {
  Tensor tensor = allocate(DType::Float64, sizes);
  write_doubles(tensor, values);
  return tensor;
}

// `statements` are separated by semicolons, and define `y`.
inline Program program_of(std::string statements, size_t arity, const std::string& custom_ops = "") {
  std::replace(statements.begin(), statements.end(), ';', '\n');
  std::string names;
  std::string nones;
  for (size_t i = 0; i < arity; ++i) {
    names += fmt::format("{}x{}", i == 0 ? "" : ", ", i);
    nones += i == 0 ? "None" : ", None";
  }
  return parse_program(fmt::format("dvg 1\n{}\nfn({}) {{\n{}\nreturn y\n}}\ncall {{\nreturn {}\n}}\n",
                                   custom_ops, names, statements, nones));
}

class Recording {
 public:
  // `program` must outlive this.
  Recording(const Program& program, const std::vector<Tensor>& inputs) : recorder(machine) {
    for (const Tensor& input : inputs) {
      leaves.push_back(machine.insert(snapshot(input)).ref());
      recorder.watch(leaves.back(), true);
    }
    output = interpret(program, program.function, Args(leaves.begin(), leaves.end()), recorder).at(0).ref();
  }

  const Tensor& result() const { return machine.tensor(output); }

  // For each leaf; empty where there is none.
  std::vector<Numbers> gradients(const Numbers& cotangent) {
    const Arg seed = machine.insert(tensor_of(result().sizes, cotangent));
    std::vector<Numbers> all;
    for (const Arg& gradient : recorder.gradients({output}, {seed}, leaves)) {
      all.push_back(gradient.is_none() ? Numbers{} : read_doubles(machine.tensor(gradient.ref())));
    }
    return all;
  }

  std::vector<Numbers> gradients() { return gradients(Numbers(result().numel(), 1)); }

  eager::Evaluator machine;
  Recorder recorder;
  std::vector<Ref> leaves;
  Ref output;
};

}  // namespace diverge::autograd
