#include "fuzz/campaign/campaign.h"

#include <algorithm>
#include <set>

#include "corpus/corpus.h"
#include "engine/core/text.h"
#include "fuzz/campaign/job.h"
#include "fuzz/campaign/job_process.h"

namespace diverge {
namespace {

// NVRTC, and the driver when it meets PTX, compile in the job's own process.
constexpr double kPatienceOnGpu = 10;

constexpr double kTickSeconds = 0.02;
// How long jobs get to save their work after being told to stop.
constexpr double kGraceSeconds = 4;
// A job that dies this often without getting a single program further will never do so.
constexpr int kMaxFruitlessDeaths = 20;
constexpr int kMaxWarnings = 10;
// A sound build compares more than half of the programs of any focus.
constexpr double kLeastCompared = 0.25;

class Supervisor {
 public:
  Supervisor(const CampaignOptions& options, const CampaignListener& listener)
      : options_(options),
        listener_(listener),
        corpus_(options.corpus, Access::Create),
        shared_(options.jobs),
        board_(shared_.scoreboard()),
        jobs_(options.jobs) {
    for (const Finding& finding : corpus_.findings()) {
      // Confirming what an earlier run only stored is news.
      if (finding.state == State::Fixed || (options.minimize && !finding.best.minimized)) continue;
      for (const Alias& alias : finding.aliases) old_ids_.insert(alias.id);
    }
  }

  CampaignStatus run() {
    {
      const OrphanReaper reaper;
      supervise();
    }
    if (failure_) std::rethrow_exception(failure_);
    refresh(true);
    if (!status_.run.id.empty()) corpus_.prune_seeds();
    status_.run.cpu_seconds = cpu_seconds() - cpu_at_start_;
    record();
    for (const LineRecord& line : corpus_.changed_lines(status_.run.build)) {
      ++status_.changed_lines;
      status_.reached_lines += line.reached >= status_.run.started;
    }
    status_.shortfall = shortfall();
    return status_;
  }

 private:
  std::string shortfall() const {
    const Counts& counts = status_.run.counts;
    if (options_.count == 0 && !status_.run.id.empty()) return "";
    if (counts.programs == 0) return "the time was up before the first program had run; give it more";
    if (board_.unexamined > 0) {
      return fmt::format(
          "the time was up with {} programs that pass only on the baseline still to be looked into; run "
          "again on this corpus",
          board_.unexamined.load());
    }
    if (counts.compared >= kLeastCompared * counts.programs) return "";
    std::vector<Tally> reasons = corpus_.tallies({status_.run.id});
    std::erase_if(reasons, [](const Tally& tally) { return tally.topic != Topic::Reason; });
    reasons.push_back({.name = "the compiled side fails", .programs = counts.diverged});
    reasons.push_back({.name = "both sides reject the program", .programs = counts.invalid});
    const Tally commonest = std::ranges::max(reasons, {}, &Tally::programs);
    return fmt::format("only {} of {} programs were compared; the commonest reason, {} times, is: {}",
                       counts.compared, counts.programs, commonest.programs, commonest.name);
  }

  void supervise() {
    double give_up = deadline_ + kGraceSeconds;
    for (int i = 0; i < jobs_.size(); ++i) start(i);
    while (clock_seconds() < give_up &&
           std::any_of(jobs_.begin(), jobs_.end(), [](auto& job) { return !!job; })) {
      sleep_seconds(kTickSeconds);
      try {
        for (int i = 0; i < jobs_.size(); ++i) tend(i);
        if (!failure_) report();
      } catch (const Error&) {
        // The other jobs still get to save their work, and to clean up after their targets.
        if (!failure_) failure_ = std::current_exception();
      }
      if ((failure_ || stop_signal() != 0) && !board_.stop.exchange(true)) {
        give_up = std::min(give_up, clock_seconds() + kGraceSeconds);
      }
    }
    jobs_.clear();
  }

  void start(int index) {
    jobs_[index] = std::make_unique<JobProcess>(shared_.slots()[index],
                                                [&] { run_job(options_, deadline_, shared_, index); });
  }

  void tend(int index) {
    // Held here, so that a job whose ending throws is gone.
    std::unique_ptr<JobProcess> job = std::move(jobs_[index]);
    if (!job) return;
    const std::optional<JobProcess::Ending> ending = job->poll();
    if (!ending) {
      job->kill_if_hung(options_.hang_seconds * (options_.target.device == "cpu" ? 1 : kPatienceOnGpu));
      jobs_[index] = std::move(job);
    } else if (ending->died && !board_.stop && stop_signal() == 0) {
      restart(index, ending->cause);
    }
  }

  void restart(int index, const std::string& cause) {
    JobSlot& slot = shared_.slots()[index];
    fruitless_deaths_ = board_.programs == programs_at_death_ ? fruitless_deaths_ + 1 : 0;
    programs_at_death_ = board_.programs;
    if (slot.activity == Activity::Starting || fruitless_deaths_ > kMaxFruitlessDeaths * options_.jobs) {
      throw EnvironmentError("a job cannot get going: {}", cause);
    }
    if (slot.activity == Activity::Generating) {
      --board_.tickets;
      warn(fmt::format("the generator failed on program seed {} ({}); going on", slot.generating.load(),
                       cause));
    } else {
      warn(fmt::format("a job died ({}); starting it again", cause));
    }
    ++slot.deaths;
    slot.claim = 0;
    start(index);
  }

  void warn(const std::string& message) {
    if (++warnings_ < kMaxWarnings) listener_.on_warning(message);
    if (warnings_ == kMaxWarnings) listener_.on_warning(message + "; no more such warnings follow");
  }

  void report() {
    refresh(false);
    if (status_.run.id.empty()) return;
    listener_.on_status(status_);
    // Ever further apart, so that a night has some hundred points and a minute some dozen.
    if (status_.seconds >= next_record_) {
      refresh(true);
      record();
      next_record_ = status_.seconds + std::clamp(status_.seconds / 10, 1.0, 60.0);
    }
  }

  void refresh(bool thorough) {
    status_.seconds = clock_seconds() - started_;
    if (status_.run.id.empty() && !find_run()) return;
    status_.run.counts = board_.counts();
    status_.features = board_.features.size();
    status_.dropped = board_.dropped;
    status_.old = board_.old;
    status_.postponed = board_.postponed;
    const auto slots = shared_.slots();
    status_.minimizing = static_cast<int>(std::count_if(slots.begin(), slots.end(), [](const JobSlot& slot) {
      return slot.activity == Activity::Minimizing;
    }));
    if (thorough || stored_ != board_.stored) {
      stored_ = board_.stored;
      read_findings();
    }
  }

  bool find_run() {
    const std::string id = board_.run.get();
    if (id.empty()) return false;
    for (const RunRecord& run : corpus_.runs()) {
      if (run.id == id) status_.run = run;
    }
    listener_.on_start(status_);
    for (const std::string& note : split(board_.note.get(), '\n')) {
      if (!note.empty()) listener_.on_warning(note);
    }
    return true;
  }

  void read_findings() {
    status_.discoveries.clear();
    for (const Finding& finding : corpus_.findings_of(status_.run.id)) {
      const auto has_alias_in = [&](const std::set<std::string>& ids) {
        return std::any_of(finding.aliases.begin(), finding.aliases.end(),
                           [&](const Alias& alias) { return ids.contains(alias.id); });
      };
      const Discovery& discovery =
          status_.discoveries.emplace_back(Discovery{finding, finding.is_open() && !has_alias_in(old_ids_)});
      if (discovery.is_alarm() && !has_alias_in(announced_)) {
        announced_.insert(finding.id);
        listener_.on_new_finding(finding);
      }
    }
  }

  void record() {
    if (status_.run.id.empty()) return;
    corpus_.update_run(status_.run);
    corpus_.add_progress(status_.run.id,
                         {status_.seconds, status_.run.counts.programs,
                          static_cast<int64_t>(status_.discoveries.size()), status_.features});
  }

  const CampaignOptions& options_;
  const CampaignListener& listener_;
  const double started_ = clock_seconds();
  const double deadline_ = started_ + options_.seconds;
  const double cpu_at_start_ = cpu_seconds();
  Corpus corpus_;
  SharedMemory shared_;
  Scoreboard& board_;
  std::vector<std::unique_ptr<JobProcess>> jobs_;  // null once a job is over

  CampaignStatus status_;
  std::set<std::string> old_ids_;
  std::set<std::string> announced_;
  std::exception_ptr failure_;
  int64_t stored_ = 0;
  double next_record_ = 0;
  int64_t programs_at_death_ = -1;
  int fruitless_deaths_ = 0;
  int warnings_ = 0;
};

}  // namespace

CampaignStatus run_campaign(const CampaignOptions& options, const CampaignListener& listener) {
  return Supervisor(options, listener).run();
}

}  // namespace diverge
