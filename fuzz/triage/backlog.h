// Keeps the divergences that one job has yet to look into in the corpus, so that no end of the job loses
// them.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "corpus/corpus.h"

namespace diverge {

class Backlog {
 public:
  Backlog(Corpus& corpus, std::string target) : corpus_(corpus), target_(std::move(target)) {}

  // One job's share of what earlier runs have left. It stays in the corpus until `keep_only` drops it.
  std::vector<std::string> take_up(int job, int jobs, int most);

  // Stores these programs, and removes the others that this job has stored or taken up.
  void keep_only(std::set<std::string> programs);

 private:
  Corpus& corpus_;
  std::string target_;
  std::set<std::string> ours_;
};

}  // namespace diverge
