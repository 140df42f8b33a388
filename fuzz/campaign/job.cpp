#include "fuzz/campaign/job.h"

#include <algorithm>

#include "engine/core/text.h"
#include "engine/ir/text_format.h"
#include "fuzz/campaign/source.h"
#include "fuzz/campaign/statistics.h"
#include "fuzz/triage/intake.h"
#include "oracles/likeness.h"

namespace diverge {
namespace {

// What SIGKILL can lose is this much of the hit counts, statistics and seeds.
constexpr double kSaveSeconds = 3;
// At most these shares of a run's time are kept back: for one last candidate, and for those that wait.
constexpr double kMaxReserveForOne = 0.4;
constexpr double kMaxReserveForQueue = 0.15;
constexpr double kFirstBatch = 4;
// A program that takes this many times as long as the average one had better be rare.
constexpr double kSlow = 4;
// What a program is worth, in new bugs, if it is the first to run so many lines of the compiler or more.
constexpr double kWorthOfReach = 0.05;
constexpr double kManyLines = 100;
constexpr double kWorthOfSilentBug = 1.5;

class Job {
 public:
  Job(const CampaignOptions& options, double deadline, const SharedMemory& shared, int index)
      : options_(options),
        deadline_(deadline),
        shared_(shared),
        board_(shared.scoreboard()),
        slot_(shared.slots()[index]),
        index_(index),
        corpus_(options.corpus, Access::Update),
        target_(start_target()),
        build_(target_->build()),
        change_(target_->change()),
        self_test_(target_->self_test(Route::Search, options.target.backend)),
        source_(
            grammar(),
            options.target.backend.empty() ? target_->added_backends() : std::vector{options.target.backend},
            goes_by_clock()),
        run_(join_run()),
        intake_(corpus_, *target_, {run_, options.minimize, deadline, options.target.backend}, hooks()) {}

  void run() {
    try {
      load_seeds();
      save_changed_lines(true);
      if (self_test_.broken && index_ == 0)
        intake_.offer({self_test_.broken->first, self_test_.broken->second});
      const bool has_died = slot_.deaths > 0;
      if (has_died) recover();
      intake_.resume(index_, options_.jobs, has_died || !uses_earlier_runs());
      while (search_once()) {
        investigate(false);
        if (clock_seconds() > saved_ + kSaveSeconds) save();
      }
      investigate(true);
    } catch (const Interrupted&) {
      // What has been found is saved below.
    }
    board_.postponed += intake_.finish();
    board_.unexamined += intake_.waiting_regressions();
    save();
  }

 private:
  bool should_stop() const { return board_.stop || stop_signal() != 0 || clock_seconds() > deadline_; }

  // Every step that runs a program passes through here.
  void watch(std::span<const Program> programs) {
    if (should_stop()) throw Interrupted();
    ++slot_.heartbeat;
    if (target_->profile().shares_process && slot_.deaths == 0) slot_.set_running(programs);
  }

  std::unique_ptr<Target> start_target() const {
    TargetOptions target = options_.target;
    target.should_stop = [this] { return should_stop(); };
    return options_.make_target(target);
  }

  GrammarOptions grammar() {
    GrammarOptions grammar = options_.grammar;
    std::vector<std::string> notes = {add_foreign_calls(grammar, *target_)};
    for (const PatchStatus& patch : self_test_.patches) {
      if (!patch.problem.empty() && !patch.optional)
        notes.push_back(fmt::format("the shortcut '{}' is not in use: {}", patch.name, patch.problem));
    }
    std::erase(notes, "");
    if (index_ == 0) board_.note.set(join(notes, "\n"));
    return grammar;
  }

  // A run's record names its build, which only a job can tell.
  std::string join_run() {
    if (index_ == 0 && board_.run.get().empty()) {
      for (uint64_t feature : corpus_.features(build_.target)) board_.features.insert(feature);
      const RunRecord run{
          .command = "fuzz", .options = options_.command_line, .seed = options_.stream.seed, .build = build_};
      board_.run.set(corpus_.begin_run(run).id);
    }
    while (board_.run.get().empty()) {
      if (should_stop()) throw Interrupted();
      sleep_seconds(0.005);
    }
    return board_.run.get();
  }

  IntakeHooks hooks() {
    return {.on_run = [this](std::span<const Program> programs) { watch(programs); },
            .on_known =
                [this](const KnownBug& bug) {
                  if (options_.steering) source_.discourage(bug.smallest, bug.blame);
                },
            .on_worked =
                [this](const Candidate& candidate, double seconds, bool was_new) {
                  source_.record(candidate.origin, {0, seconds, was_new ? worth_of(candidate.verdict) : 0});
                },
            .on_stored = [this] { ++board_.stored; },
            .on_dropped = [this] { ++board_.dropped; },
            .claim = [this](const std::string& signature) { return claim(hash_text(signature)); }};
  }

  static double worth_of(const Verdict& verdict) {
    if (is_minor(verdict.kind) || verdict.standing == Standing::Old) return 0;
    return is_silent(verdict.kind) ? kWorthOfSilentBug : 1;
  }

  // A run of so many programs must give the same ones each time.
  bool goes_by_clock() const {
    return options_.sharing && !target_->profile().runs_are_cheap &&
           options_.count == CampaignOptions().count;
  }

  // Two jobs can win at once, which only wastes some work.
  bool claim(uint64_t signature) {
    slot_.claim = 0;
    const auto slots = shared_.slots();
    if (std::any_of(slots.begin(), slots.end(), [&](const JobSlot& slot) { return slot.claim == signature; }))
      return false;
    slot_.claim = signature;
    return true;
  }

  // Earlier runs' programs would bring in what this one may be asked to leave out.
  bool uses_earlier_runs() const { return options_.grammar.ops.empty() && options_.grammar.focus.empty(); }

  // On a baseline that cannot take a path, every old bug of that path would fail the run.
  bool can_compare_on(const std::string& path) {
    if (std::ranges::count(target_->backends(), path) == 0) return false;
    Program plain =
        parse_program("dvg 1\nfn(x) {\ny = neg(x)\nreturn y\n}\ncall {\nx = ones([3])\nreturn x\n}\n");
    plain.options.backend = path;
    const std::optional<Verdict> there = target_->confirm_on_baseline(plain);
    return !there || there->outcome == Outcome::Agree;
  }

  void load_seeds() {
    for (const Program& example : options_.examples) source_.pin(example);
    std::vector<std::string> paths = source_.paths_to_mix_in();
    std::erase_if(paths, [&](const std::string& path) { return !can_compare_on(path); });
    source_.mix_in(paths, change_);
    if (index_ == 0) source_.begin_with_own_ops();
    if (options_.aim && !change_.empty() && options_.grammar.ops.empty())
      source_.aim_at(change_, uses_earlier_runs() ? shipped_seeds() : StarterSeeds{}, target_->profile());
    if (!options_.feedback || !uses_earlier_runs()) return;
    const uint64_t salt = mix(options_.stream.seed, index_);
    for (std::string& seed : corpus_.seeds(build_.target, ProgramSource::kPoolSize, salt))
      source_.keep(std::move(seed));
  }

  // The first time, the suspects are investigated like any candidate. If the job dies of that too, they are
  // stored as they are, and after that they are given up.
  void recover() {
    const Activity died_while = slot_.activity.exchange(Activity::Minimizing);
    if (died_while != Activity::Generating && slot_.deaths <= 2) {
      for (Program& suspect : slot_.get_running()) {
        watch({});
        const Verdict verdict = target_->confirm(suspect);
        if (died_while == Activity::Searching) board_.count(verdict);
        if (!verdict.diverges()) continue;
        if (slot_.deaths == 1) {
          intake_.offer({std::move(suspect), verdict});
        } else {
          intake_.store_raw({std::move(suspect), verdict});
        }
      }
      investigate(true);
      intake_.save();
    }
    slot_.running.set("");
    slot_.deaths = 0;
  }

  // An interrupted batch is lost whole, so batches start small, and shrink again as the time runs out. Zero
  // once what is left is needed for the last candidates.
  int batch_size() const {
    const double each = intake_.seconds_per_candidate();
    const double reserve =
        std::max(std::min(each, kMaxReserveForOne * options_.seconds),
                 std::min(each * intake_.waiting(), kMaxReserveForQueue * options_.seconds));
    const double left = deadline_ - reserve - clock_seconds();
    if (left <= 0) return 0;
    const double affordable =
        searched_ == 0 ? kFirstBatch : std::min(3.0 * searched_, left * searched_ / search_seconds_);
    return static_cast<int>(std::clamp<double>(affordable, 1, target_->batch_size()));
  }

  std::vector<Program> next_batch(std::vector<Origin>& origins) {
    slot_.activity = Activity::Generating;
    std::vector<Program> batch;
    for (const int size = batch_size(); batch.size() < size && board_.tickets++ < options_.count;) {
      if (should_stop()) throw Interrupted();
      slot_.generating = options_.stream.program_seed(board_.next_index++);
      ++slot_.heartbeat;
      batch.push_back(source_.next(slot_.generating, origins.emplace_back()));
    }
    return batch;
  }

  bool is_slow(const Run& run) const {
    return run.seconds * static_cast<double>(searched_) > kSlow * search_seconds_;
  }

  // False once a limit is reached.
  bool search_once() {
    std::vector<Origin> origins;
    std::vector<Program> batch = next_batch(origins);
    if (batch.empty()) return false;
    watch(batch);
    slot_.activity = Activity::Searching;
    const double start = clock_seconds();
    std::vector<Run> runs = target_->search(batch);
    search_seconds_ += clock_seconds() - start;
    searched_ += static_cast<int64_t>(batch.size());
    slot_.activity = Activity::Minimizing;
    std::vector<Candidate> candidates;
    for (size_t i = 0; i < batch.size(); ++i) {
      const Verdict& verdict = runs[i].verdict;
      if (!goes_by_clock()) runs[i].seconds = 0;
      board_.count(verdict);
      statistics_.add(batch[i], runs[i]);
      source_.observe(batch[i], runs[i]);
      // An error hides whatever the program would have computed.
      if (options_.steering && !target_->profile().runs_are_cheap) {
        source_.learn(batch[i], verdict.outcome == Outcome::Inconclusive || is_mostly_eager(runs[i]) ||
                                    is_slow(runs[i]) || (verdict.diverges() && !is_silent(verdict.kind)));
      }
      const double news =
          verdict.outcome == Outcome::Agree ? consider_as_seed(batch[i], runs[i].features) : 0;
      source_.record(origins[i], {1, runs[i].seconds, kWorthOfReach * std::min(1.0, news / kManyLines)});
      if (verdict.diverges()) candidates.push_back({std::move(batch[i]), verdict, origins[i]});
    }
    intake_.offer_all(candidates);
    return true;
  }

  // Says how many of the features are new.
  int consider_as_seed(const Program& program, const std::vector<uint64_t>& features) {
    std::vector<uint64_t> news;
    std::ranges::copy_if(features, std::back_inserter(news),
                         [&](uint64_t feature) { return board_.features.insert(feature); });
    if (news.empty() || !options_.feedback) return static_cast<int>(news.size());
    // Where runs are dear, a program has tens of thousands.
    new_seeds_.push_back({to_text(program), target_->profile().runs_are_cheap ? features : news});
    source_.keep(new_seeds_.back().program);
    return static_cast<int>(news.size());
  }

  void investigate(bool all) {
    intake_.work(all);
    slot_.claim = 0;
  }

  // At the start all of them, and later those that have been reached since.
  void save_changed_lines(bool all) {
    std::vector<LineRecord> records;
    for (const Hunk& hunk : change_) {
      for (const ChangedLine& line : hunk.lines) {
        const bool is_news = line.reached && saved_lines_.insert(&line).second;
        if (all || is_news)
          records.push_back({hunk.file, line.number, hunk.function, line.text, is_news ? current_time() : 0});
      }
    }
    if (!records.empty()) corpus_.add_changed_lines(build_, records);
  }

  void save() {
    intake_.save();
    save_changed_lines(false);
    corpus_.add_tallies(run_, statistics_.take());
    corpus_.add_seeds(build_.target, new_seeds_);
    new_seeds_.clear();
    saved_ = clock_seconds();
  }

  const CampaignOptions& options_;
  double deadline_;
  const SharedMemory& shared_;
  Scoreboard& board_;
  JobSlot& slot_;
  int index_;
  // Each of these is made from those above it.
  Corpus corpus_;
  std::unique_ptr<Target> target_;
  Build build_;
  std::span<const Hunk> change_;
  SelfTest self_test_;
  ProgramSource source_;
  std::string run_;
  Intake intake_;

  Statistics statistics_;
  std::vector<Seed> new_seeds_;
  std::set<const ChangedLine*> saved_lines_;
  double saved_ = clock_seconds();
  int64_t searched_ = 0;
  double search_seconds_ = 0;
};

}  // namespace

void run_job(const CampaignOptions& options, double deadline, const SharedMemory& shared, int index) {
  Job(options, deadline, shared, index).run();
}

}  // namespace diverge
