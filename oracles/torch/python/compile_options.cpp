#include "oracles/torch/python/compile_options.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/core/error.h"
#include "engine/core/text.h"
#include "oracles/torch/python/syntax.h"

namespace diverge::python {
namespace {

constexpr std::array<std::pair<std::string_view, const char*>, 4> kModules = {
    {{"dynamo.", "torch._dynamo.config"},
     {"functorch.", "torch._functorch.config"},
     {"inductor.", "torch._inductor.config"},
     {"fx.", "torch.fx.experimental._config"}}};

// A setting with one of these words in its name writes files, starts processes or uses the network.
constexpr std::array kForbiddenWords = {"cxx",   "dir",  "dump",    "file",       "hook",   "minifier",
                                        "path",  "pgo",  "profile", "profiler",   "record", "remote",
                                        "repro", "save", "subproc", "subprocess", "upload", "worker"};
constexpr std::array kForbiddenPrefixes = {"inductor.trace.", "inductor.aot_inductor.",
                                           "inductor.compile_threads", "inductor.debug"};

// Any other text could name a program, a file or a module.
constexpr std::array kTextSettings = {"dynamo.automatic_dynamic_shapes_mark_as",
                                      "functorch.activation_memory_budget_solver", "inductor.memory_pool"};

constexpr std::array kInEveryRelease = {"dynamo.assume_static_by_default", "dynamo.automatic_dynamic_shapes",
                                        "dynamo.capture_dynamic_output_shape_ops",
                                        "dynamo.capture_scalar_outputs", "dynamo.specialize_int"};

// Inductor's optional passes over splits and joins are switched on in a table, by name.
constexpr std::string_view kPassTable = "pre_grad_fusion_options";
// The others rely on this one having run.
constexpr std::string_view kFirstPass = "normalization_pass";

template <class List>
bool contains(const List& list, const std::string& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

bool is_harmless_name(const std::string& name) {
  for (const char* prefix : kForbiddenPrefixes) {
    if (name.starts_with(prefix)) return false;
  }
  for (const std::string& part : split(name, '.')) {
    if (!is_identifier(part) || part.starts_with("__")) return false;
    for (const std::string& word : split(part, '_')) {
      if (contains(kForbiddenWords, word)) return false;
    }
  }
  return true;
}

bool is_harmless_value(const std::string& name, const Arg& value) {
  if (value.is<std::string>()) return contains(kTextSettings, name);
  return value.is_none() || (value.is_number() && std::isfinite(value.number()));
}

Setting pass_table(const std::vector<std::string>& passes) {
  std::vector<std::string> entries = {string_literal(kFirstPass) + ": {}"};
  for (const std::string& pass : passes) {
    if (pass != kFirstPass) entries.push_back(string_literal(pass) + ": {}");
  }
  return {.module = "torch._inductor.config",
          .name = std::string(kPassTable),
          .value = "{" + join(entries) + "}",
          .since = "2.8"};
}

}  // namespace

const std::vector<std::string>& builtin_backends() {
  static const std::vector<std::string> kBackends = {"inductor", "aot_eager", "aot_eager_decomp_partition",
                                                     "eager", "make_fx"};
  return kBackends;
}

std::string choose_backend(const Options& options, const std::string& forced,
                           const std::vector<std::string>& known) {
  if (!forced.empty()) return forced;
  return contains(known, options.backend) ? options.backend : builtin_backends().front();
}

std::vector<Setting> settings_of(const Options& options) {
  const std::string pass_prefix = fmt::format("inductor.{}.", kPassTable);
  std::vector<Setting> settings;
  std::vector<std::string> passes;
  for (const auto& [name, value] : options.settings) {
    for (const auto& [prefix, module] : kModules) {
      if (!name.starts_with(prefix)) continue;
      if (!is_harmless_name(name) || !is_harmless_value(name, value)) {
        throw BadInput("a program may not `set {} = {}`: only flags and numbers that steer compilation", name,
                       to_string(value));
      }
      if (!name.starts_with(pass_prefix)) {
        settings.push_back(
            {module, name.substr(prefix.size()), literal(value), contains(kInEveryRelease, name)});
      } else if (value.is_number() && value.number() != 0) {
        passes.push_back(name.substr(pass_prefix.size()));
      }
    }
  }
  if (!passes.empty()) settings.push_back(pass_table(passes));
  return settings;
}

}  // namespace diverge::python
