#include "reports/layers_page.h"

#include <algorithm>
#include <cmath>

#include "reports/html_assets.h"
#include "reports/markup_writer.h"

namespace diverge::reports {
namespace {

// The plotting area, in pixels; labels go around it.
constexpr double kChartLeft = 56, kChartRight = 1100, kChartTop = 32, kChartBottom = 332;

std::string label_of(const Place& place) {
  return place.module.value_or("").empty() ? place.op : fmt::format("{}: {}", *place.module, place.op);
}

// A logarithmic one, in whole powers of ten. An exact result lies on its floor.
struct Scale {
  int low = 0, high = 0;

  explicit Scale(const std::vector<LayerError>& layers) {
    double least = 1, most = 1e-9;
    for (const LayerError& layer : layers) {
      for (const double error : {layer.eager, layer.compiled.value_or(0)}) {
        if (error > 0) least = std::min(least, error);
        most = std::max(most, error);
      }
    }
    high = static_cast<int>(std::ceil(std::log10(most)));
    low = std::min(high - 1, static_cast<int>(std::floor(std::log10(least))));
  }

  double y(double error) const {
    const double power = error > 0 ? std::log10(error) : low;
    return kChartBottom + (kChartTop - kChartBottom) * (power - low) / (high - low);
  }
};

void draw(MarkupWriter& out, const std::vector<LayerError>& layers) {
  const Scale scale(layers);
  const auto x = [&](size_t i) {
    return kChartLeft +
           (kChartRight - kChartLeft) * (static_cast<double>(i) + 0.5) / static_cast<double>(layers.size());
  };
  out.line(R"(<svg class="plot" role="img" viewBox="0 0 {} {}">)", kChartRight + 16, kChartBottom + 26);
  for (int power = scale.low; power <= scale.high; ++power) {
    const double y = scale.y(std::pow(10.0, power));
    out.line(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", kChartLeft, y, kChartRight);
    out.line(R"(<text x="{}" y="{:.1f}" text-anchor="end">1e{}</text>)", kChartLeft - 6, y + 4, power);
  }
  out.line(R"(<text x="{}" y="{}">{}</text>)", kChartLeft, kChartBottom + 18, label_of(layers.front().place));
  out.line(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", kChartRight, kChartBottom + 18,
           label_of(layers.back().place));
  for (const int side : {0, 1}) {
    const std::string name = side == 0 ? "eager" : "compiled";
    out.line(R"(<g class="series{}"><text x="{}" y="14">■ {}</text>)", side, kChartLeft + 90 * side, name);
    std::string path;
    for (size_t i = 0; i < layers.size(); ++i) {
      const double error = side == 0 ? layers[i].eager : layers[i].compiled.value_or(0);
      path += fmt::format("{}{:.1f} {:.1f}", i == 0 ? 'M' : 'L', x(i), scale.y(error));
      out.line(
          R"(<a href="#layer{}"><circle cx="{:.1f}" cy="{:.1f}" r="3" class="series{}" fill="currentColor">)",
          i, x(i), scale.y(error), side);
      out.line("<title>{}: {} {:.2g}</title></circle></a>", label_of(layers[i].place), name, error);
    }
    out.line(R"(<path class="curve" pointer-events="none" d="{}"/></g>)", path);
  }
  out.line("</svg>");
}

void tabulate(MarkupWriter& out, const std::vector<LayerError>& layers) {
  out.line(
      R"(<table><tr><th>Module</th><th>Last op</th><th class="number">Eager</th><th class="number">Compiled</th><th>Line</th></tr>)");
  for (size_t i = 0; i < layers.size(); ++i) {
    const Place& place = layers[i].place;
    out.line(R"(<tr id="layer{}"><td>{}</td><td>{}</td>)", i, place.module.value_or(""), place.op);
    out.line(R"(<td class="number">{:.2g}</td><td class="number">{:.2g}</td>)", layers[i].eager,
             layers[i].compiled.value_or(0));
    out.line(R"(<td class="muted" title="{}">{}:{}</td></tr>)", place.file,
             place.file.substr(place.file.rfind('/') + 1), place.line);
  }
  out.line("</table>");
}

}  // namespace

std::string layers_page(const std::string& script, const std::string& summary, const ScriptReport& report) {
  MarkupWriter out;
  out.line(
      R"(<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>{} through its layers</title>)",
      script);
  out.verbatim(kStyleSheet);
  out.line("</head><body><h1>{}</h1><h2>Verdict</h2><pre><code>{}</code></pre>", script, summary);
  out.line("<h2>Error after each layer</h2>");
  if (report.evidence.layers.empty()) {
    out.line("<p>No call could be followed layer by layer.</p>");
  } else {
    out.line(R"(<p class="muted">Each error is a norm, relative to that of the float64 result.)");
    out.line("To be seen, these values were compiled as outputs, which changes what is fused.</p>");
    draw(out, report.evidence.layers);
    tabulate(out, report.evidence.layers);
  }
  out.line("</body></html>");
  return out.text();
}

}  // namespace diverge::reports
