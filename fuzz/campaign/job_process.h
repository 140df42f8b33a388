// The process of one job, as its supervisor sees it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "fuzz/campaign/scoreboard.h"

namespace diverge {

class JobProcess {
 public:
  // Forks, and runs `body` in the child, which dies with this process.
  JobProcess(JobSlot& slot, const std::function<void()>& body);
  JobProcess(const JobProcess&) = delete;
  // Kills it if it is still there.
  ~JobProcess();

  struct Ending {
    bool died = false;
    std::string cause;
  };
  // Nothing while it runs. If `body` threw EnvironmentError, or BadInput while starting, throws that here.
  std::optional<Ending> poll();

  // Kills it if it has used `seconds` of CPU time since its last heartbeat. Wall time would take a busy
  // machine or a suspended one for a hang.
  void kill_if_hung(double seconds);

 private:
  JobSlot& slot_;
  pid_t pid_;
  bool hung_ = false;
  int64_t heartbeat_ = -1;
  double cpu_at_heartbeat_ = 0;
};

// While one of these lives, orphaned descendants become children of this process, so that their CPU time is
// counted. It gives them a moment to end, and waits for those that do.
class OrphanReaper {
 public:
  OrphanReaper();
  OrphanReaper(const OrphanReaper&) = delete;
  ~OrphanReaper();
};

}  // namespace diverge
