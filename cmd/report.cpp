#include "reports/report.h"
#include "cmd/present.h"

namespace diverge::cmd {
namespace {

std::string format_for(const std::string& path) {
  if (path.ends_with(".html")) return "html";
  return path.ends_with(".xml") ? "junit" : "md";
}

int run_report(const Arguments& arguments) {
  const std::string format = arguments.text("--format", format_for(arguments.text("--output")));
  deliver(arguments, render_report(Corpus(arguments.corpus(), Access::Read), format));
  return kNothingToReport;
}

}  // namespace

Command report_command() {
  return {"report",
          "Write the night's result",
          "",
          {"report --format html -o report.html", "report --format junit -o junit.xml"},
          {{"--format", "NAME", "What to write (default: by the name of OUT, else md)", report_formats()},
           {"--output", "OUT", "Where to write it (default: standard output)"}},
          run_report};
}

}  // namespace diverge::cmd
