#pragma once

#include <map>

#include "client/tune/compiles.hpp"
#include "client/tune/outputs.hpp"
#include "client/tune/sampler.hpp"
#include "client/tune/turn.hpp"

namespace kiln::client::tune {

/// What one call of Tuner::tune was given.
struct Call {
  const Problem& problem;
  CUstream_st* stream;
  const void* const* arguments;
  const TuneOptions& options;
};

/// Finds the fastest right candidate for one problem, during a turn. Its arguments must outlive it.
class Search {
 public:
  /// Every candidate must have the parameters of `first`. It keeps `progress` up to date.
  Search(const Address& address, const Candidates& candidates, const KernelInfo& first,
         const Call& call, Turn& turn, TuneProgress& progress);

  /// Throws Error if no candidate works, or if one has wrecked the GPU.
  proto::Decision run();

 private:
  // Ends the compiles that are in flight.
  struct OutOfTime : std::exception {};

  void skip_faults();
  void pardon_if_lost(std::size_t place);
  Artifact compile_own_kernels();
  void prepare();
  void try_all();
  std::optional<Compiles::Numbered> offer(std::size_t place);
  void take(std::size_t place, const Compiles::Result& result);
  void measure(std::size_t place, const Artifact& artifact, Dim3 grid);
  void disqualify_timed(const std::string& why);
  [[nodiscard]] Kernel load(std::size_t place, const Artifact& artifact) const;
  double run_once(const Kernel& kernel, Dim3 grid);
  std::size_t choose_winner();
  proto::Trial& note(std::size_t place, Trial::Outcome outcome, const std::string& detail = {});
  void while_waiting();
  [[nodiscard]] std::string name_of(std::size_t place) const;
  [[noreturn]] void give_up(const Wreck& wreck);
  [[noreturn]] void explain_failure() const;

  const Candidates& candidates_;
  const KernelInfo& first_;
  const Call& call_;
  Turn& turn_;
  TuneProgress& progress_;
  const Address& callers_address_;
  Address address_;  // Its waits keep the turn, and watch the budget.
  ConnectionPool connections_;
  Compiles compiles_;
  const Clock::time_point start_ = Clock::now();
  const Deadline deadline_;

  const std::vector<Row> rows_;
  Sampler sampler_{rows_};
  std::map<std::size_t, proto::Trial> trials_;
  std::map<std::size_t, Artifact> contenders_;  // Of those that may reach the finals.
  std::size_t offered_ = 0;
  std::optional<std::size_t> best_;
  std::optional<std::size_t> running_;
  std::optional<Rig> rig_;
  std::optional<Outputs> outputs_;
};

/// A copy of `artifact` whose launch defaults are those of its row.
Artifact with_launch(const Artifact& artifact, const Candidates& candidates, const Row& row);

}  // namespace kiln::client::tune
