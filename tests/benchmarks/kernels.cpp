// Times the function of each given .dvg file on the engine, eagerly and on the cpp backend. kernels.py runs
// this. Prints a line for each file: its two median times in seconds.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "engine/backends/backends.h"
#include "engine/compile/compiled_function.h"
#include "engine/compile/pipeline.h"
#include "engine/eager/evaluator.h"
#include "engine/ir/interpreter.h"
#include "engine/ir/text_format.h"

namespace diverge {
namespace {

double median_seconds(int repeats, const std::function<void()>& work) {
  std::vector<double> times;
  for (int i = 0; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    work();
    times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

void measure(const Program& program) {
  eager::Evaluator setup;
  std::vector<compile::Argument> arguments;
  for (const Arg& arg : interpret(program, program.calls().front()->setup, {}, setup)) {
    arguments.push_back({setup.value(arg)});
  }
  const double eager_time = median_seconds(11, [&] {
    eager::Evaluator evaluator;
    Args args;
    for (const compile::Argument& argument : arguments) args.push_back(evaluator.insert(argument.value));
    interpret(program, program.function, args, evaluator);
  });
  const compile::Pipeline pipeline = compile::stock_pipeline();
  const auto backend = backends::make_backend("cpp");
  compile::CompiledFunction compiled(program, {.pipeline = &pipeline, .backend = backend.get()});
  fmt::print("{} {}\n", eager_time, median_seconds(101, [&] { compiled.call(arguments); }));
}

}  // namespace
}  // namespace diverge

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) diverge::measure(diverge::read_program(argv[i]));
}
