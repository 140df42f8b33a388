#include <algorithm>
#include <functional>

#include "cmd/console.h"
#include "cmd/present.h"
#include "cmd/workbench.h"
#include "corpus/corpus.h"
#include "engine/backends/backends.h"
#include "engine/ir/text_format.h"
#include "fuzz/targets.h"
#include "oracles/torch/compile_paths.h"

namespace diverge::cmd {
namespace {

struct Probe {
  std::string name;
  bool required = false;  // the options ask for it, or nothing works without it
  bool usable = true;
  std::string detail;
  bool is_idle = false;  // not usable, and not missed
};

Probe probe(const std::string& name, bool required, const std::function<std::string()>& attempt) {
  try {
    return {name, required, true, attempt()};
  } catch (const EnvironmentError& error) {
    return {name, required, false, error.what()};
  }
}

// A kernel of each side, a reduction and a matrix product: all that is loaded when it is first used.
std::string describe_backend(const std::string& backend) {
  constexpr const char* kProgram = R"(dvg 1
fn(x0) {
  t0 = mm(x0, x0)
  t1 = relu(t0)
  t2 = sum(t1)
  return t2
}
call {
  t0 = integers([64, 64], float32, -2, 3, 1)
  return t0
}
)";
  if (backend != "cuda") {
    backends::make_backend(backend, "cpu");
    return "";
  }
  const Verdict verdict = make_target({.device = "cuda"})->confirm(parse_program(kProgram));
  if (verdict.outcome != Outcome::Agree)
    throw EnvironmentError("a small program gives: {}", verdict_text(verdict));
  return "ran a small program";
}

// Importing torch is not enough: it has to compile, and our patches of it have to work.
std::string describe_torch(Arguments arguments, std::vector<PatchStatus>& patches,
                           std::vector<Probe>& paths) {
  arguments.values.erase("--target");
  arguments.values.erase("--inject");
  Workbench bench(arguments, true);
  SelfTest test = bench.target().self_test(Route::Search, bench.options().backend);
  if (test.broken) throw EnvironmentError("it cannot compile x + y: {}", verdict_text(test.broken->second));
  patches = std::move(test.patches);
  for (PatchStatus& patch : bench.scripts().probe_patches()) patches.push_back(std::move(patch));
  const std::vector<std::string> usable = bench.target().backends();
  for (const CompilePath& path : compile_paths()) {
    if (path.since.empty()) continue;
    const bool is_there = std::ranges::count(usable, path.name) > 0;
    const std::string packages =
        path.packages.empty() ? "" : fmt::format(", and `pip install {}`", path.packages);
    paths.push_back(
        {fmt::format("path {}", path.name), false, is_there,
         is_there ? "installed" : fmt::format("needs PyTorch {} or later{}", path.since, packages), true});
  }
  return fmt::format("{} in {}", build_text(bench.target().build()), bench.options().python);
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
    probes.push_back(
        probe("backend " + backend, wanted && !wants_torch, [&] { return describe_backend(backend); }));
  }
  Arguments for_torch = arguments;
  if (!wants_torch) for_torch.values.erase("--backend");
  std::vector<PatchStatus> patches;
  std::vector<Probe> paths;
  probes.push_back(probe("torch", wants_torch, [&] { return describe_torch(for_torch, patches, paths); }));
  probes.insert(probes.end(), paths.begin(), paths.end());
  for (const PatchStatus& patch : patches) {
    const bool works = patch.problem.empty();
    probes.push_back({"patch: " + patch.name, false, works,
                      fmt::format("replaces {}{}{}", patch.replaces, works ? "" : "; ", patch.problem),
                      patch.optional});
  }
  probes.push_back(probe("corpus", true, [&] { return describe_corpus(arguments.corpus()); }));
  return probes;
}

int run_doctor(const Arguments& arguments) {
  int status = kNothingToReport;
  std::vector<Json> listed;
  std::vector<std::vector<std::string>> rows;
  for (const Probe& each : probe_all(arguments)) {
    if (each.required && !each.usable) status = kEnvironmentFailed;
    listed.push_back(Json::object({{"name", each.name}, {"usable", each.usable}, {"detail", each.detail}}));
    rows.push_back({each.name, each.usable ? "ok" : each.is_idle ? "not in use" : "not usable", each.detail});
  }
  if (arguments.json()) {
    print(Json::object({{"checks", listed}}));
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
          run_doctor};
}

}  // namespace diverge::cmd
