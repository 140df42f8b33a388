// No program diverges on the engine. An input is the text of a program, so what libFuzzer saves is a .dvg
// file, and mutation goes through the grammar, so that nearly every input is valid.
#include <algorithm>

#include "engine/ir/text_format.h"
#include "fuzz/grammar/generator.h"
#include "fuzz/libfuzzer/harness.h"
#include "oracles/native/native_target.h"

using namespace diverge;
using namespace diverge::libfuzzer;

namespace {

// Mutation alone would never leave the neighbourhood of the first programs.
constexpr unsigned kFreshProgramEvery = 4;

std::optional<Program> read(const uint8_t* data, size_t size) {
  try {
    return parse_program(as_text(data, size));
  } catch (const BadInput&) {
    return std::nullopt;
  }
}

// Writes a child of the two programs to `out`, and returns its size; 0 if it does not fit.
size_t breed(const std::optional<Program>& parent, const std::optional<Program>& donor, unsigned seed,
             uint8_t* out, size_t capacity) {
  static const Generator generator(GrammarOptions{});
  std::optional<Program> child;
  if (parent && donor && seed % kFreshProgramEvery != 0) child = generator.mutate(*parent, *donor, seed);
  const std::string text = to_text(child ? *child : generator.generate(seed));
  if (text.size() > capacity) return 0;
  std::copy(text.begin(), text.end(), out);
  return text.size();
}

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  const std::optional<Program> program = read(data, size);
  const size_t new_size = breed(program, program, seed, data, capacity);
  return new_size == 0 ? size : new_size;
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* parent, size_t parent_size, const uint8_t* donor,
                                            size_t donor_size, uint8_t* out, size_t capacity, unsigned seed) {
  return breed(read(parent, parent_size), read(donor, donor_size), seed, out, capacity);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int kDiscard = -1;
  const std::optional<Program> program = read(data, size);
  if (!program || !is_native(*program)) return kDiscard;
  static const std::unique_ptr<Target> target = make_native_target({.backend = "vm"});
  const Verdict verdict = target->search({&*program, 1}).front().verdict;
  if (verdict.diverges()) broken("compiled agrees with eager", verdict.title + "\n" + verdict.detail);
  return 0;
}
