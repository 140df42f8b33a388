#include "reports/plot.h"

#include <algorithm>
#include <cmath>

namespace diverge::reports {
namespace {

// The plotting area, in pixels; labels go around it.
constexpr int kLeft = 56;
constexpr int kRight = 480;
constexpr int kTop = 28;
constexpr int kBottom = 188;
constexpr int kIntervals = 4;

// The smallest limit from `value` upwards whose every interval is 1, 2, 3 or 5 times a power of ten.
double round_limit(double value) {
  const double least_step = std::max(1.0, value / kIntervals);
  const double power = std::pow(10.0, std::floor(std::log10(least_step)));
  for (const double factor : {1.0, 2.0, 3.0, 5.0}) {
    if (factor * power >= least_step) return kIntervals * factor * power;
  }
  return kIntervals * 10 * power;
}

int pixel(double fraction, int from, int to) {
  return from + static_cast<int>(std::lround(std::clamp(fraction, 0.0, 1.0) * (to - from)));
}

void draw_axes(MarkupWriter& out, Point limit) {
  for (int tick = 0; tick <= kIntervals; ++tick) {
    const double fraction = static_cast<double>(tick) / kIntervals;
    const int y = pixel(fraction, kBottom, kTop);
    out.line(R"(<path class="grid" d="M{} {}H{}"/>)", kLeft, y, kRight);
    out.line(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", kLeft - 6, y + 4,
             count_text(std::llround(fraction * limit.y)));
    out.line(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", pixel(fraction, kLeft, kRight),
             kBottom + 18, duration_text(fraction * limit.x));
  }
}

std::string staircase(const Curve& curve, Point limit) {
  std::string path = fmt::format("M{} {}", kLeft, kBottom);
  int height = kBottom;
  for (const Point& point : curve.points) {
    const int y = pixel(point.y / limit.y, kBottom, kTop);
    if (y != height) path += fmt::format("H{}V{}", pixel(point.x / limit.x, kLeft, kRight), y);
    height = y;
  }
  return path + fmt::format("H{}", pixel(curve.points.back().x / limit.x, kLeft, kRight));
}

}  // namespace

void draw_plot(MarkupWriter& out, const std::vector<Curve>& curves) {
  Point limit{1, 1};
  for (const Curve& curve : curves) {
    limit = {std::max(limit.x, curve.points.back().x), std::max(limit.y, curve.points.back().y)};
  }
  const double unit = limit.x > 2 * 3600 ? 3600 : limit.x > 120 ? 60 : 1;
  limit = {round_limit(limit.x / unit) * unit, round_limit(limit.y)};

  out.line(R"(<svg class="plot" role="img" viewBox="0 0 {} {}">)", kRight + 32, kBottom + 26);
  draw_axes(out, limit);
  for (size_t i = 0; i < curves.size(); ++i) {
    out.line(R"(<path class="curve series{}" d="{}"/>)", i, staircase(curves[i], limit));
    out.line(R"(<text class="series{}" x="{}" y="14">■ {}: {}</text>)", i, kLeft + 140 * i, curves[i].label,
             count_text(std::llround(curves[i].points.back().y)));
  }
  out.line("</svg>");
}

}  // namespace diverge::reports
