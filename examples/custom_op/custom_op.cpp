// Registers a custom op whose kernel is C++, and fuzzes programs that call it.
//
// With no argument the kernel keeps to its schema, and nothing is found. With --careless it also overwrites
// its input, which the schema does not declare; the fuzzer says so, and prints a minimized program.
#include <fmt/core.h>

#include <algorithm>

#include "engine/ir/text_format.h"
#include "fuzz/grammar/generator.h"
#include "oracles/minimize/minimize.h"
#include "oracles/native/native_target.h"

namespace {

using namespace diverge;

constexpr int kPrograms = 300;

// Declares the op, and is the program that all others are mutated from. The kernel runs in place of the body,
// which is left to tell the compiler the result's shape and dtype.
constexpr const char* kSeed = R"(dvg 1
op custom_op "clip(Tensor x, float limit=1.0) -> Tensor" {
  body(x, limit) {
    result = empty_like(x)
    return result
  }
}
fn(x) {
  doubled = mul(x, 2)
  clipped = custom.clip(doubled, limit=1.5)
  total = add(clipped, doubled)
  return total
}
call {
  x = uniform([3, 4], float32, -2.0, 2.0, 1)
  return x
}
)";

std::vector<Value> clip(const std::vector<Value>& arguments, bool careless) {
  const Tensor& x = std::get<Tensor>(arguments[0]);
  const double limit = std::get<double>(arguments[1]);
  std::vector<double> values = read_doubles(x);
  for (double& value : values) value = std::min(value, limit);

  const Tensor result = allocate(x.dtype, x.sizes);
  write_doubles(result, values);
  if (careless) write_doubles(x, values);
  return {result};
}

}  // namespace

int main(int argc, char** argv) {
  const bool careless = argc > 1 && std::string_view(argv[1]) == "--careless";
  Program seed = parse_program(kSeed);
  seed.custom_ops.front().kernel = [=](const std::vector<Value>& arguments) {
    return clip(arguments, careless);
  };

  const std::unique_ptr<Target> target = make_native_target({});
  const Generator generator({});
  int compared = 0;
  for (int index = 0; index < kPrograms; ++index) {
    const std::optional<Program> program = generator.mutate(seed, generator.generate(index), index);
    if (!program) continue;
    const Verdict verdict = target->confirm(*program);
    if (verdict.diverges()) {
      const Program minimized = minimize(*program, same_bug(*target, verdict));
      fmt::print("{}: {}\n\n{}", name(verdict.kind), verdict.title, to_text(minimized));
      return 1;
    }
    compared += verdict.compared;
  }
  fmt::print("{} programs compared, and none diverges\n", compared);
  return 0;
}
