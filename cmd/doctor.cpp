#include <functional>

#include "cmd/console.h"
#include "cmd/present.h"
#include "cmd/workbench.h"
#include "corpus/corpus.h"
#include "engine/backends/backends.h"
#include "engine/ir/text_format.h"

namespace diverge::cmd {
namespace {

struct Probe {
  std::string name;
  bool required = false;  // the options ask for it, or nothing works without it
  bool usable = true;
  std::string detail;
};

Probe probe(const std::string& name, bool required, const std::function<std::string()>& attempt) {
  try {
    return {name, required, true, attempt()};
  } catch (const EnvironmentError& error) {
    return {name, required, false, error.what()};
  }
}

std::string describe_torch(Arguments arguments) {
  arguments.values.erase("--target");
  arguments.values.erase("--inject");
  Workbench bench(arguments, true);
  Target& target = bench.target();
  // Importing torch is not enough: Inductor also needs a C++ compiler and Python's headers.
  const Verdict verdict =
      target.confirm(parse_program("dvg 1\nfn(x) {\n y = sin(x)\n return y\n}\ncall {\n x = uniform([8], "
                                   "float32, -1.0, 1.0, 1)\n return x\n}\n"));
  if (verdict.outcome != Outcome::Agree)
    throw EnvironmentError("it cannot compile sin(x): {}", verdict_text(verdict));
  return fmt::format("{} in {}", build_text(target.build()), bench.options().python);
}

std::string describe_corpus(const std::string& directory) {
  if (!Corpus::exists(directory)) return fmt::format("none yet at {}", directory);
  const Corpus corpus(directory, Access::Update);
  return fmt::format("{}: {}, {}, {}", directory, counted(corpus.findings().size(), "finding"),
                     counted(corpus.runs().size(), "run"), counted(corpus.seed_count(), "seed"));
}

std::vector<Probe> probe_all(const Arguments& arguments) {
  const TargetOptions options = target_options(arguments);
  const bool wants_torch = !options.python.empty();
  std::vector<std::string> names = backends::names();
  names.emplace_back("cuda");
  std::vector<Probe> probes = {{"diverge", true, true, DIVERGE_VERSION}};
  for (const std::string& backend : names) {
    const bool wanted = backend == names.front() || backend == options.backend || backend == options.device;
    probes.push_back(probe("backend " + backend, wanted && !wants_torch, [&] {
      backends::make_backend(backend, backend == "cuda" ? "cuda" : "cpu");
      return "";
    }));
  }
  Arguments for_torch = arguments;
  if (!wants_torch) for_torch.values.erase("--backend");
  probes.push_back(probe("torch", wants_torch, [&] { return describe_torch(for_torch); }));
  probes.push_back(probe("corpus", true, [&] { return describe_corpus(arguments.corpus()); }));
  return probes;
}

int run(const Arguments& arguments) {
  int status = kNothingToReport;
  std::vector<Json> listed;
  std::vector<std::vector<std::string>> rows;
  for (const Probe& each : probe_all(arguments)) {
    if (each.required && !each.usable) status = kEnvironmentFailed;
    listed.push_back(Json::object({{"name", each.name}, {"usable", each.usable}, {"detail", each.detail}}));
    rows.push_back({each.name, each.usable ? "ok" : "not usable", each.detail});
  }
  if (arguments.json()) {
    print(Json::object({{"checks", Json::array(listed)}}));
  } else {
    print_table(rows);
  }
  return status;
}

}  // namespace

Command doctor_command() {
  return {"doctor",
          "Say what is installed and usable",
          "Exits 3 if something that the options ask for is not usable.",
          {"doctor", "doctor --python .venv --device cuda"},
          {},
          run};
}

}  // namespace diverge::cmd
