#include "cmd/generation.h"

#include <unistd.h>

#include <charconv>
#include <cmath>

#include "corpus/records.h"
#include "engine/core/rng.h"
#include "engine/core/text.h"

namespace diverge::cmd {
namespace {

template <class Number>
bool read_number(const std::string& text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

}  // namespace

std::vector<Option> generation_options() {
  return {
      {"--time", "TIME", "Stop after this much wall time, such as 90s, 10m or 8h"},
      {"--count", "N", "Stop after this many programs"},
      {"--seed", "S", "The same seed gives the same programs (default: a fresh one)"},
      {"--jobs", "J", "Processes that fuzz (default: 1)"},
      {.name = "--focus",
       .value = "F,..",
       .help = "Dwell on these areas",
       .choices = focus_names(),
       .list = true},
      {.name = "--ops",
       .value = "OP[=W],..",
       .help = "Draw only from these ops, with weight W",
       .list = true},
      {"--shard", "I/N", "Take the Ith of N disjoint parts of the seed's programs"},
      {"--no-minimize", "", "Store failures as they come, marked unconfirmed"},
  };
}

GrammarOptions grammar_of(const Arguments& arguments, const TargetOptions& target) {
  GrammarOptions grammar{
      .focus = arguments.all("--focus"), .for_torch = !target.python.empty(), .device = target.device};
  double total = 0;
  for (const std::string& entry : arguments.all("--ops")) {
    const size_t equals = entry.find('=');
    double weight = 1;
    const bool is_number = equals == std::string::npos || read_number(entry.substr(equals + 1), weight);
    if (!is_number || !std::isfinite(weight) || weight < 0) {
      throw BadInput("--ops: the weight in '{}' is not a number that is 0 or more", entry);
    }
    grammar.ops[entry.substr(0, equals)] = weight;
    total += weight;
  }
  if (!grammar.ops.empty() && total == 0) throw BadInput("--ops: every weight is 0");
  return grammar;
}

Stream stream_of(const Arguments& arguments) {
  // Short enough to type again.
  Stream stream{.seed = mix(current_time(), getpid()) % 1'000'000'000};
  if (arguments.has("--seed") && !read_number(arguments.text("--seed"), stream.seed)) {
    throw BadInput("--seed takes a whole number, 0 or more, and not '{}'", arguments.text("--seed"));
  }
  if (!arguments.has("--shard")) return stream;
  const std::vector<std::string> parts = split(arguments.text("--shard"), '/');
  if (parts.size() != 2 || !read_number(parts[0], stream.shard) || !read_number(parts[1], stream.shards) ||
      stream.shards < 1 || stream.shard < 0 || stream.shard > stream.shards) {
    throw BadInput("--shard takes I/N, with I from 0 to N-1 or from 1 to N, and not '{}'",
                   arguments.text("--shard"));
  }
  stream.shard %= stream.shards;
  return stream;
}

}  // namespace diverge::cmd
