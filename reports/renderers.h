// The formats of a report. Each only presents a digest.
#pragma once

#include <string>

#include "reports/digest.h"

namespace diverge::reports {

// One file that loads nothing else.
std::string render_html(const Digest& digest);

// A test case for each finding. New and regressed ones fail, fixed ones pass, and the others are skipped.
std::string render_junit(const Digest& digest);

// Short enough for a CI job's summary, however large the corpus.
std::string render_markdown(const Digest& digest);

}  // namespace diverge::reports
