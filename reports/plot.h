// Plots counts over time.
#pragma once

#include <vector>

#include "reports/digest.h"
#include "reports/markup_writer.h"

namespace diverge::reports {

// Writes an <svg> element, which the report's style sheet colours. Its size does not grow with the number of
// points.
void draw_plot(MarkupWriter& out, const std::vector<Curve>& curves);

}  // namespace diverge::reports
