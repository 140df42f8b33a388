#include "reports/report.h"

#include "engine/core/text.h"
#include "reports/renderers.h"

namespace diverge {

const std::vector<std::string>& report_formats() {
  static const std::vector<std::string> formats = {"html", "junit", "md"};
  return formats;
}

std::string render_report(const Corpus& corpus, std::string_view format) {
  if (format == "html") return reports::render_html(reports::read_digest(corpus));
  if (format == "junit") return reports::render_junit(reports::read_digest(corpus));
  if (format == "md") return reports::render_markdown(reports::read_digest(corpus));
  throw BadInput("unknown report format '{}' (one of {}){}", format, join(report_formats()),
                 suggestion(format, report_formats()));
}

}  // namespace diverge
