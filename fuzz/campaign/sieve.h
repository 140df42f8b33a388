// Picks from many programs the few that are worth compiling: those in which the target, at a glance, has a
// doubt that has not been settled yet.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "oracles/target.h"

namespace diverge {

class Sieve {
 public:
  // What the target doubts in a program, as Target::doubts.
  using Glance = std::function<std::vector<std::string>(const Program&)>;

  explicit Sieve(Glance glance) : glance_(std::move(glance)) {}

  // The first of up to `draws` programs that is worth compiling. `draw` may come up empty.
  std::optional<Program> pick(int draws, const std::function<std::optional<Program>()>& draw);
  // For every program that was searched. Its options may have changed since it was picked.
  void learn(const Program& program, const Verdict& verdict);

 private:
  struct Doubt {
    int64_t sightings = 0;
    int64_t due = 1;       // the sighting at which it is next tried
    uint64_t program = 0;  // that is trying it, if one is
    bool is_settled = false;
  };

  Glance glance_;
  std::map<std::string, Doubt> doubts_;
};

}  // namespace diverge
