#include "corpus/groups.h"

#include <algorithm>

#include "engine/core/error.h"
#include "engine/core/rng.h"
#include "engine/core/text.h"

namespace diverge {
namespace {

// Two corpora may have joined the same findings in opposite directions, so after a merge the parents can
// form a cycle. Its smallest ID is then the root.
std::string root_of(const std::map<std::string, std::string>& parents, std::string id) {
  std::vector<std::string> path;
  while (parents.contains(parents.at(id))) {
    path.push_back(id);
    id = parents.at(id);
    const auto cycle = std::find(path.begin(), path.end(), id);
    if (cycle != path.end()) return *std::min_element(cycle, path.end());
  }
  return id;
}

}  // namespace

std::vector<Group> load_groups(Database& database) {
  std::map<std::string, std::string> parents;
  database.query("SELECT id, parent FROM signatures", {}, [&](Row& row) {
    const std::string id = row.text();
    parents[id] = row.text();
  });
  std::map<std::string, Group> by_root;
  for (const auto& [id, parent] : parents) {
    const std::string root = root_of(parents, id);
    Group& group = by_root[root];
    group.insert(id == root ? group.begin() : group.end(), id);
  }
  std::vector<Group> groups;
  for (auto& [root, group] : by_root) groups.push_back(std::move(group));
  return groups;
}

Group find_group(Database& database, std::string_view prefix) {
  if (prefix.empty()) throw BadInput("the finding's ID is empty");
  const auto matches = [&](const std::string& id) { return id.starts_with(prefix); };
  Group found;
  std::vector<std::string> candidates;
  for (const Group& group : load_groups(database)) {
    if (std::none_of(group.begin(), group.end(), matches)) continue;
    found = group;
    candidates.push_back(group.front());
  }
  if (candidates.empty()) throw BadInput("no finding has the ID '{}'; `diverge list` shows them", prefix);
  if (candidates.size() > 1) throw BadInput("the ID '{}' is ambiguous: it fits {}", prefix, join(candidates));
  return found;
}

// Forty bits: among ten thousand findings, the chance of any collision is 1 in 20,000.
std::string short_id(std::string_view text) { return fmt::format("{:010x}", hash_text(text) >> 24); }

}  // namespace diverge
