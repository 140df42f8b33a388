// The loop of one of a campaign's processes.
#pragma once

#include "fuzz/campaign/campaign.h"
#include "fuzz/campaign/scoreboard.h"

namespace diverge {

// Runs until the campaign is over. `deadline` is of clock_seconds. If the job's slot says that its previous
// process died, it first deals with the programs that that one was running.
void run_job(const CampaignOptions& options, double deadline, const SharedMemory& shared, int index);

}  // namespace diverge
