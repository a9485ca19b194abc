#include "client/tune/search.hpp"

#include <algorithm>
#include <cmath>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "client/core/access.hpp"
#include "client/core/artifact.hpp"
#include "client/cuda/arguments.hpp"
#include "client/tune/finals.hpp"

namespace kiln::client::tune {
namespace {

using Outcome = Trial::Outcome;

constexpr std::size_t max_detail_bytes = 1000;

// One that trails the best by more is neither run a third time nor kept for the finals.
constexpr double hopeless = 1.25;

}  // namespace

Artifact with_launch(const Artifact& artifact, const Candidates& candidates, const Row& row) {
  using detail::Access;
  auto state = std::make_shared<Access::State<Artifact>>(*Access::state(artifact));
  state->launch = candidates.launch(row, state->launch);
  return Access::make<Artifact>(std::move(state));
}

Search::Search(const Address& address, const Candidates& candidates, const KernelInfo& first,
               const Call& call, Turn& turn, TuneProgress& progress)
    : candidates_(candidates),
      first_(first),
      call_(call),
      turn_(turn),
      progress_(progress),
      callers_address_(address),
      address_(address),
      compiles_(address_, connections_, cuda::Context::current_or_primary().device),
      deadline_(deadline_after(call.options.budget)),
      rows_(candidates.rows()) {
  address_.while_waiting = [this] { while_waiting(); };
  progress_.stage = TuneProgress::Stage::searching;
  progress_.total = rows_.size();
}

proto::Decision Search::run() try {
  skip_faults();
  prepare();
  try_all();
  if (!best_) explain_failure();
  const std::size_t winner = choose_winner();

  proto::Decision decision = turn_.question();
  decision.code = fnv1a(contenders_.at(winner).code());
  decision.candidates = rows_.size();
  decision.seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  for (const auto& [place, trial] : trials_) {
    if (place == winner) decision.winner = static_cast<int>(decision.trials.size());
    decision.trials.push_back(std::make_unique<proto::Trial>(trial));
  }
  return decision;
} catch (const Wreck& wreck) {
  give_up(wreck);
}

void Search::skip_faults() {
  if (turn_.faults().decision.empty()) return;
  for (const auto& fault : proto::decode_decision(turn_.faults().decision).trials) {
    const auto outcome = static_cast<Outcome>(fault->outcome);
    // A process can die for any reason, so that counts against a candidate only for one problem.
    const bool is_lost = outcome == Outcome::lost;
    if (is_lost && fault->detail != turn_.question().problem) continue;
    const auto row = std::ranges::find(rows_, candidates_.row_of(fault->values).value_or(Row()));
    if (row == rows_.end()) continue;
    const auto place = static_cast<std::size_t>(row - rows_.begin());
    ++offered_;
    note(place, outcome, is_lost ? "The process that was running it ended." : fault->detail);
  }
}

Artifact Search::compile_own_kernels() try {
  return compiles_.one({.source = Rig::source(), .strict = true}, Compiles::Recorded::no);
} catch (const Error& error) {
  throw Error(error.code(),
              concat("There is no decision for ", progress_.what, " on ", turn_.question().gpu,
                     ", and a search needs the compiler. ", error.what()));
}

void Search::prepare() {
  const Problem& problem = call_.problem;
  rig_.emplace(compile_own_kernels(), call_.stream, call_.options, callers_address_.while_waiting);
  // The caller's earlier work may wait for a process that waits for this one. This wait does not
  // keep the turn, so that process takes over.
  rig_->finish(address_.timeout);
  outputs_.emplace(*rig_, problem, first_, call_.arguments, call_.options.tolerance);
  if (!problem.reference) return;
  const std::vector<const void*> values = problem.reference();
  if (values.size() != problem.outputs.size()) {
    throw Error(ErrorCode::invalid_argument,
                concat("The reference gives ", values.size(), " results, but the problem has ",
                       problem.outputs.size(), " outputs."));
  }
  outputs_->expect(values);
  rig_->finish(address_.timeout);
}

void Search::try_all() try {
  constexpr std::size_t max_window = 128;
  const auto take_one = [&](std::size_t place, const Compiles::Result& result) {
    take(place, result);
  };
  // The others are compared with the first that runs, so until then they go in the space's order.
  std::size_t next = 0;
  const auto in_order = [&] {
    std::optional<Compiles::Numbered> found;
    while (!found && next < rows_.size() && (next == 0 || !outputs_->has_right_values())) {
      if (!outputs_->has_right_values()) pardon_if_lost(next);
      found = offer(next++);
    }
    return found;
  };
  compiles_.run(1, in_order, take_one, Compiles::Recorded::no);

  const auto sampled = [&] {
    std::optional<Compiles::Numbered> found;
    for (std::optional<std::size_t> place; !found && (place = sampler_.next());)
      if (*place >= next) found = offer(*place);
    return found;
  };
  // Twice the daemon's slots keep it busy while this thread is timing.
  const auto stats =
      proto::expect<Stats>(connections_.ask(address_, proto::StatsRequest(), address_.timeout));
  compiles_.run(std::clamp<std::size_t>(2 * std::size_t{stats.jobs}, 2, max_window), sampled,
                take_one, Compiles::Recorded::no);
} catch (const OutOfTime&) {  // NOLINT(bugprone-empty-catch): the best so far go to the finals.
}

// The others are compared with this one, so a process's death must not hand that to the next.
void Search::pardon_if_lost(std::size_t place) {
  const auto trial = trials_.find(place);
  if (trial == trials_.end() || static_cast<Outcome>(trial->second.outcome) != Outcome::lost)
    return;
  trials_.erase(trial);
  --offered_;
  --progress_.skipped;
}

// Nothing for a row that is not to be tried.
std::optional<Compiles::Numbered> Search::offer(std::size_t place) {
  if (trials_.contains(place) || offered_ >= proto::max_trials) return std::nullopt;
  turn_.keep();
  if (call_.problem.grid(candidates_.config(rows_[place])).count() == 0) {
    --progress_.total;
    return std::nullopt;
  }
  ++offered_;
  return Compiles::Numbered{place, candidates_.request(rows_[place])};
}

void Search::take(std::size_t place, const Compiles::Result& result) {
  if (const Error* error = std::get_if<Error>(&result)) {
    note(place, Outcome::compile_failed, error->what());
  } else {
    const Dim3 grid = call_.problem.grid(candidates_.config(rows_[place]));
    turn_.note_running(candidates_.values(rows_[place]));
    running_ = place;
    try {
      measure(place, std::get<Artifact>(result), grid);
    } catch (const Error& failure) {
      if (failure.code() == ErrorCode::no_daemon || failure.code() == ErrorCode::deadline_exceeded)
        throw;  // Keeping the turn has failed, which says nothing of the candidate.
      rig_->finish(call_.options.run_limit);  // It may be the first sign of a fault.
      note(place, Outcome::launch_failed, failure.what());
    }
    running_.reset();
    turn_.note_survived();
  }
  while_waiting();
}

void Search::measure(std::size_t place, const Artifact& artifact, Dim3 grid) {
  constexpr std::uint32_t max_runs = 4;
  const Kernel kernel = load(place, artifact);
  double time = 0;
  const auto run = [&] {
    turn_.keep();
    time = rig_->time(kernel, grid, outputs_->workspace().arguments());
  };
  const Outputs::Verdict verdict = outputs_->check(run);
  if (verdict.mismatch) {
    note(place, Outcome::mismatched, *verdict.mismatch);
    return;
  }
  if (verdict.of_those_before) disqualify_timed(*verdict.of_those_before);

  // A first launch can be milliseconds late, so it decides only against what is slower still.
  const double best = best_ ? trials_.at(*best_).microseconds : HUGE_VAL;
  std::uint32_t runs = 1;
  if (time < (2 * best) + 20'000) {
    time = std::min(run_once(kernel, grid), run_once(kernel, grid));
    for (runs = 2; runs < max_runs && time <= hopeless * best; ++runs)
      time = std::min(time, run_once(kernel, grid));
  }
  proto::Trial& trial = note(place, Outcome::timed);
  trial.microseconds = time;
  trial.runs = runs;
  sampler_.note(place, time);
  if (time < best) best_ = place;
  contenders_.emplace(place, artifact);
  std::erase_if(contenders_, [&](const auto& each) {
    return trials_.at(each.first).microseconds > hopeless * std::min(time, best);
  });
}

void Search::disqualify_timed(const std::string& why) {
  for (auto& [place, trial] : trials_) {
    if (static_cast<Outcome>(trial.outcome) != Outcome::timed) continue;
    trial = {};
    note(place, Outcome::mismatched, why);
  }
  contenders_.clear();
  best_.reset();
}

// Each has a module of its own, which is unloaded with the kernel.
Kernel Search::load(std::size_t place, const Artifact& artifact) const {
  Kernel kernel = Module(with_launch(artifact, candidates_, rows_[place])).kernel();
  const auto clashes = [](const detail::Argument& a, const detail::Argument& b) {
    return a.size != b.size || cuda::kinds_clash(a.kind, b.kind);
  };
  if (!std::ranges::equal(cuda::parameters_of(kernel.info()), cuda::parameters_of(first_),
                          std::not_fn(clashes)))
    throw Error(ErrorCode::invalid_launch, "Its parameters differ from the first configuration's.");
  return kernel;
}

double Search::run_once(const Kernel& kernel, Dim3 grid) {
  turn_.keep();
  outputs_->workspace().reset();
  return rig_->time(kernel, grid, outputs_->workspace().arguments());
}

std::size_t Search::choose_winner() {
  std::vector<Finalist> timed;
  timed.reserve(contenders_.size());
  for (const auto& [place, artifact] : contenders_)
    timed.push_back({.place = place, .time = trials_.at(place).microseconds});
  std::vector<Finalist> finalists = choose_finalists(std::move(timed));
  if (finalists.size() == 1) return finalists.front().place;

  std::map<std::size_t, std::pair<Kernel, Dim3>> launches;
  for (const Finalist& each : finalists) {
    launches.try_emplace(each.place, load(each.place, contenders_.at(each.place)),
                         call_.problem.grid(candidates_.config(rows_[each.place])));
  }
  const auto run = [&](std::size_t place) {
    if (callers_address_.while_waiting) callers_address_.while_waiting();
    running_ = place;
    return run_once(launches.at(place).first, launches.at(place).second);
  };
  const std::size_t winner = hold_finals(finalists, run).place;
  for (const Finalist& each : finalists) {
    trials_.at(each.place).microseconds = each.time;
    trials_.at(each.place).runs = static_cast<std::uint32_t>(each.runs.size());
  }
  return winner;
}

proto::Trial& Search::note(std::size_t place, Outcome outcome, const std::string& detail) {
  proto::Trial& trial = trials_[place];
  trial.values = candidates_.values(rows_[place]);
  trial.outcome = static_cast<proto::Outcome>(outcome);
  trial.detail = printable(detail.substr(0, max_detail_bytes));
  progress_.tried = trials_.size();
  if (outcome != Outcome::timed) ++progress_.skipped;
  return trial;
}

// A search goes on past its budget until it has one candidate that works.
void Search::while_waiting() {
  if (callers_address_.while_waiting) callers_address_.while_waiting();
  turn_.keep();
  if (best_) {
    progress_.best = name_of(*best_);
    progress_.microseconds = trials_.at(*best_).microseconds;
  }
  progress_.seconds = std::chrono::duration<double>(Clock::now() - start_).count();
  if (call_.options.progress) call_.options.progress(progress_);
  if (best_ && Clock::now() >= deadline_) throw OutOfTime();
}

std::string Search::name_of(std::size_t place) const {
  return to_string(candidates_.config(rows_[place]));
}

void Search::give_up(const Wreck& wreck) {
  const bool has_hung = wreck.outcome == Outcome::hung;
  const ErrorCode code = has_hung ? ErrorCode::deadline_exceeded : ErrorCode::driver;
  if (!running_) {
    throw Error(code, concat("Cannot tune ", progress_.what, ": the stream's earlier work has ",
                             to_string(wreck.outcome), ". ", wreck.detail));
  }
  turn_.report(note(*running_, wreck.outcome, wreck.detail));
  throw Error(code, concat("While tuning ", progress_.what, ", the configuration ",
                           name_of(*running_), ' ', to_string(wreck.outcome), ". ", wreck.detail,
                           " This process cannot use the GPU any more. Run the program again, and "
                           "that configuration will be skipped."));
}

void Search::explain_failure() const {
  constexpr std::size_t max_shown = 3;
  std::string message = concat("No configuration of ", progress_.what, " works.");
  if (trials_.empty()) message += " The problem's grid leaves them all out.";
  std::size_t shown = 0;
  for (const auto& [place, trial] : trials_) {
    if (shown++ < max_shown) message += concat("\n", name_of(place), ": ", trial.detail);
  }
  if (shown > max_shown) message += concat("\n", shown - max_shown, " more have failed.");
  if (!turn_.faults().key.empty()) {
    message += concat("\nTo try those that faulted or hung again, run: kiln tune clear ",
                      turn_.faults().key.substr(0, 12));
  }
  throw Error(ErrorCode::invalid_launch, message);
}

}  // namespace kiln::client::tune
