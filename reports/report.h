// The state of a corpus as one page: what is new, what came back and what got fixed, then everything else.
// Whatever the corpus holds stays text in every format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "corpus/corpus.h"

namespace diverge {

// "html", "junit" and "md".
const std::vector<std::string>& report_formats();

// Throws BadInput for an unknown format.
std::string render_report(const Corpus& corpus, std::string_view format);

}  // namespace diverge
