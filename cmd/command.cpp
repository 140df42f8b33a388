#include "cmd/command.h"

#include <charconv>

#include "engine/core/error.h"

namespace diverge::cmd {

std::vector<Command> commands() {
  return {fuzz_command(),   check_command(),   minimize_command(), replay_command(),    export_command(),
          import_command(), gen_command(),     list_command(),     show_command(),      triage_command(),
          bisect_command(), explain_command(), report_command(),   merge_command(),     ops_command(),
          faults_command(), conform_command(), doctor_command(),   completion_command()};
}

std::vector<Option> shared_options() {
  return {
      {"--corpus", "DIR", "Where findings are kept (default: ./diverge-corpus)"},
      {"--target", "NAME", "The embedded engine (the default), or PyTorch", {"native", "torch"}},
      {"--python", "PATH", "A command, interpreter or environment that has PyTorch; implies --target torch"},
      {"--device", "NAME", "Where tensors live (default: cpu)", {"cpu", "cuda"}},
      {"--backend", "NAME", "Compile every program with this backend"},
      {"--preload", "MODULE", "PyTorch: import your own backends, passes and custom ops first"},
      {"--inject", "FAULT", "Engine: plant one of the faults that `diverge faults` lists"},
      {"--json", "", "Print one JSON value on standard output"},
  };
}

Option baseline_option() {
  return {"--baseline", "PYTHON",
          "Report only what passes on this build; `stock` is yours without your own code"};
}

std::vector<std::string> Arguments::all(const std::string& name) const {
  return has(name) ? values.at(name) : std::vector<std::string>();
}

std::optional<std::string> Arguments::find(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  return values.at(name).back();
}

std::string Arguments::text(const std::string& name, const std::string& fallback) const {
  if (find(name) == "") throw BadInput("{} is empty", name);
  return find(name).value_or(fallback);
}

int64_t Arguments::integer(const std::string& name, int64_t fallback, int64_t low, int64_t high) const {
  if (!has(name)) return fallback;
  const std::string given = text(name);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), value);
  if (error != std::errc() || end != given.data() + given.size() || value < low || value > high) {
    const std::string range =
        high == INT64_MAX ? fmt::format("{} or more", low) : fmt::format("{} to {}", low, high);
    throw BadInput("{} takes a whole number, {}, and not '{}'", name, range, given);
  }
  return value;
}

double Arguments::duration(const std::string& name, double fallback) const {
  if (!has(name)) return fallback;
  const std::map<std::string, double> units = {{"", 1},   {"ms", 0.001}, {"s", 1},    {"sec", 1},
                                               {"m", 60}, {"min", 60},   {"h", 3600}, {"d", 86400}};
  const std::string given = text(name);
  double seconds = 0;
  for (size_t position = 0; position < given.size();) {
    const size_t unit_start = std::min(given.find_first_not_of("0123456789.", position), given.size());
    const size_t unit_end = std::min(given.find_first_of("0123456789.", unit_start), given.size());
    double amount = 0;
    const auto [end, error] = std::from_chars(&given[position], &given[unit_start], amount);
    const auto unit = units.find(given.substr(unit_start, unit_end - unit_start));
    if (error != std::errc() || end != &given[unit_start] || unit == units.end()) {
      throw BadInput("{} takes a time such as 90s, 10m or 1h30m, and not '{}'", name, given);
    }
    seconds += amount * unit->second;
    position = unit_end;
  }
  if (seconds <= 0) throw BadInput("{} must be more than 0", name);
  return seconds;
}

}  // namespace diverge::cmd
