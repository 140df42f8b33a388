// Divides time between ways of making programs, by what each has lately yielded for a second of its time.
#pragma once

#include <string>
#include <vector>

#include "engine/core/rng.h"

namespace diverge {

class Shares {
 public:
  struct Way {
    std::string name;
    double share = 1;  // of the time, until yields are known
  };

  explicit Shares(const std::vector<Way>& ways);

  // An index into the ways. Until something has been recorded, the shares are those of programs.
  int draw(Rng& rng) const;
  const std::string& name(int way) const { return records_.at(way).way.name; }

  struct Outcome {
    int programs = 0;
    double seconds = 0;
    double gain = 0;  // in new bugs
  };
  void record(int way, const Outcome& outcome);

 private:
  struct Record {
    Way way;
    double programs = 0;
    double seconds = 0;
    double gain = 0;
  };

  std::vector<Record> records_;
};

}  // namespace diverge
