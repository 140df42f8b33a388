#include "reports/graph_drawing.h"

#include <algorithm>
#include <map>
#include <optional>

#include "engine/core/text.h"

namespace diverge::reports {
namespace {

constexpr size_t kMaxVertices = 60;
// In pixels, for the style sheet's 12px monospace font.
constexpr int kCharacterWidth = 8;
constexpr int kBoxHeight = 24;
constexpr int kRowHeight = 48;
constexpr int kGap = 14;

struct Edge {
  int from = 0;
  bool after_write = false;
  bool operator==(const Edge&) const = default;
};

// Vertices are in program order, so every edge comes from an earlier one. One without a label is a waypoint,
// which keeps a lane free for an edge that passes its row.
struct Vertex {
  std::string label;
  std::string_view style;
  std::vector<Edge> edges;
  int row = 0;
  int x = 0;  // of the centre

  int width() const { return label.empty() ? 0 : (static_cast<int>(label.size()) + 2) * kCharacterWidth; }
  int top() const { return kGap + row * kRowHeight; }
};

std::optional<Ref> written_value(const Node& node) {
  const bool in_place = node.form == Form::InPlace || node_name(node) == "setitem";
  if (node.args.empty() || (!in_place && node.form != Form::Out)) return std::nullopt;
  const Ref* ref = (in_place ? node.args.front() : node.args.back()).get_if<Ref>();
  return ref ? std::optional(*ref) : std::nullopt;
}

std::vector<Vertex> dataflow(const Function& function) {
  const std::vector<std::string> names = value_names(function);
  std::vector<Vertex> vertices;
  std::vector<Edge> latest(function.value_count);  // the vertex that defined or last wrote each value

  // A write may reach any alias, so it gets a row of its own, between what runs before and after it.
  int first_open_row = 0;
  int rows = 0;

  const auto add = [&](std::string label, std::string_view style, const Args& operands,
                       bool own_row = false) {
    Vertex vertex{.label = std::move(label), .style = style, .row = own_row ? rows : first_open_row};
    for_each_ref(operands, [&](const Arg& operand) {
      const Edge edge = latest[operand.ref().id];
      if (std::count(vertex.edges.begin(), vertex.edges.end(), edge) == 0) vertex.edges.push_back(edge);
      vertex.row = std::max(vertex.row, vertices[edge.from].row + 1);
    });
    rows = std::max(rows, vertex.row + 1);
    if (own_row) first_open_row = rows;
    vertices.push_back(std::move(vertex));
    return static_cast<int>(vertices.size()) - 1;
  };
  const auto add_block = [&](const auto& self, const Block& block) -> void {
    for (const Node& node : block.nodes) {
      Args operands = node.args;
      for (const Block& inner : node.blocks) {
        self(self, inner);
        operands.insert(operands.end(), inner.results.begin(), inner.results.end());
      }
      std::vector<std::string> results;
      for (const Ref result : node.results) results.push_back(names[result.id]);
      const std::optional<Ref> written = written_value(node);
      const std::string label = results.empty() ? node_name(node) : join(results) + " = " + node_name(node);
      const int vertex = add(label, written ? "write" : "op", operands, written.has_value());
      for (const Ref result : node.results) latest[result.id] = {vertex};
      if (written) latest[written->id] = {vertex, true};
    }
  };

  for (int id = 0; id < function.arity; ++id) latest[id] = {add(names[id], "port", {})};
  add_block(add_block, function.body);
  add("return", "port", function.body.results, true);
  return vertices;
}

// Splits each edge so that it joins neighbouring rows.
void add_waypoints(std::vector<Vertex>& vertices) {
  const size_t count = vertices.size();
  for (size_t to = 0; to < count; ++to) {
    std::vector<Edge> edges = vertices[to].edges;
    for (Edge& edge : edges) {
      for (int row = vertices[edge.from].row + 1; row < vertices[to].row; ++row) {
        vertices.push_back({.edges = {edge}, .row = row});
        edge.from = static_cast<int>(vertices.size()) - 1;
      }
    }
    vertices[to].edges = std::move(edges);
  }
}

// Centres each row on 0, ordered by where its vertices' edges come from. Returns the widest row's width.
int place(std::vector<Vertex>& vertices) {
  std::map<int, std::vector<Vertex*>> rows;
  for (Vertex& vertex : vertices) rows[vertex.row].push_back(&vertex);
  int widest = 0;
  for (auto& [index, row] : rows) {
    int width = -kGap;
    for (Vertex* vertex : row) {
      width += vertex->width() + kGap;
      for (const Edge& edge : vertex->edges) {
        vertex->x += vertices[edge.from].x / static_cast<int>(vertex->edges.size());
      }
    }
    std::stable_sort(row.begin(), row.end(), [](const Vertex* a, const Vertex* b) { return a->x < b->x; });
    int left = -width / 2;
    for (Vertex* vertex : row) {
      vertex->x = left + vertex->width() / 2;
      left += vertex->width() + kGap;
    }
    widest = std::max(widest, width);
  }
  return widest;
}

void draw_edge(MarkupWriter& out, const Vertex& from, const Vertex& to, bool after_write) {
  const int start = from.top() + kBoxHeight;
  const int middle = (start + to.top()) / 2;
  const int end = to.top() + (to.label.empty() ? kBoxHeight : 0);
  out.line(R"(<path class="{0}" d="M{1} {2}C{1} {3} {4} {3} {4} {5}V{6}"/>)",
           after_write ? "edge write" : "edge", from.x, start, middle, to.x, to.top(), end);
}

void draw_box(MarkupWriter& out, const Vertex& vertex) {
  out.line(R"(<rect class="{}" x="{}" y="{}" width="{}" height="{}" rx="5"/>)", vertex.style,
           vertex.x - vertex.width() / 2, vertex.top(), vertex.width(), kBoxHeight);
  out.line(R"(<text x="{}" y="{}">{}</text>)", vertex.x, vertex.top() + kBoxHeight / 2, vertex.label);
}

}  // namespace

void draw_graph(MarkupWriter& out, const Function& function) {
  std::vector<Vertex> vertices = dataflow(function);
  if (vertices.size() > kMaxVertices) return;
  const int height = vertices.back().top() + kBoxHeight + kGap;
  add_waypoints(vertices);
  const int width = place(vertices) + 2 * kGap;

  out.line(R"(<svg class="graph" role="img" aria-label="Dataflow" width="{0}" viewBox="{2} 0 {0} {1}">)",
           width, height, -width / 2);
  for (const Vertex& vertex : vertices) {
    for (const Edge& edge : vertex.edges) draw_edge(out, vertices[edge.from], vertex, edge.after_write);
    if (!vertex.label.empty()) draw_box(out, vertex);
  }
  out.line("</svg>");
}

}  // namespace diverge::reports
