#include <algorithm>
#include <csignal>
#include <cstdio>

#include "cmd/console.h"
#include "cmd/parser.h"
#include "fuzz/stop.h"
#include "oracles/target.h"

namespace diverge::cmd {
namespace {

int run(const std::vector<std::string>& words) {
  const auto fail = [&](int status, const std::string& message) {
    say("diverge: " + message);
    if (std::count(words.begin(), words.end(), "--json") > 0) print(Json::object({{"error", message}}));
    if (status > kEnvironmentFailed || std::count(words.begin(), words.end(), "--git-bisect") == 0)
      return status;
    return status == kBadInput ? kAbortBisection : kSkipCommit;
  };
  try {
    const std::optional<Invocation> invocation = parse_command_line(words, DIVERGE_VERSION);
    return invocation ? invocation->command.run(invocation->arguments) : kNothingToReport;
  } catch (const Interrupted& error) {
    return fail(128 + stop_signal(), error.what());
  } catch (const BadInput& error) {
    return fail(kBadInput, error.what());
  } catch (const InvalidProgram& error) {
    return fail(kBadInput, error.what());
  } catch (const Unsupported& error) {
    return fail(kBadInput, error.what());
  } catch (const EnvironmentError& error) {
    return fail(kEnvironmentFailed, error.what());
  } catch (const std::exception& error) {
    return fail(kEnvironmentFailed, fmt::format("unexpected error: {}", error.what()));
  }
}

}  // namespace
}  // namespace diverge::cmd

int main(int argc, char** argv) {
  // A write beyond the limit on file size then fails like one to a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  const int status = diverge::cmd::run({argv + 1, argv + argc});
  if (std::fflush(stdout) == 0 && !std::ferror(stdout)) return status;
  diverge::cmd::say("diverge: cannot write to standard output");
  return diverge::cmd::kEnvironmentFailed;
}
