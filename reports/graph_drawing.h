// Draws a program's function as its dataflow graph.
#pragma once

#include "engine/ir/program.h"
#include "reports/markup_writer.h"

namespace diverge::reports {

// Writes an <svg> element, which the report's style sheet colours. A solid edge carries a value; a dashed one
// leads from an in-place write to a later use of the tensor that it wrote. Writes nothing if the function is
// too large for a drawing to help.
void draw_graph(MarkupWriter& out, const Function& function);

}  // namespace diverge::reports
