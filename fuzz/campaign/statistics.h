// Counts which ops and parts of the language a run's programs use, and why some are inconclusive.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "corpus/records.h"

namespace diverge {

// Graph breaks left more than half of its tensor ops to eager.
inline bool is_mostly_eager(const Run& run) { return run.compiled_share < 0.5; }

class Statistics {
 public:
  void add(const Program& program, const Run& run);
  // What has been added since the last call.
  std::vector<Tally> take();

 private:
  struct Count {
    int64_t programs = 0;
    int64_t compared = 0;
    int64_t last_program = 0;  // so that a program counts once, however often it uses something
  };
  using CountsByName = std::map<std::string, Count, std::less<>>;

  void count(Topic topic, std::string_view name);
  void add_node(const Node& node);
  void add_step(const Step& step);

  std::map<Topic, CountsByName> counts_;
  int64_t program_ = 0;
  bool compared_ = false;
};

}  // namespace diverge
