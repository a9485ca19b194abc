#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/descriptor.hpp"
#include "server/daemon/key/hasher.hpp"
#include "server/daemon/pch/pch_plan.hpp"

namespace kiln::server {

/// What the look-ups in `paths` find in `sources`, as one digest.
Digest digest_lookups(const proto::SourceSet& sources, std::span<const std::string> paths);

/// The result of precompiling one prefix. NVRTC does not check that a PCH is current, so this
/// records all that went into it.
struct Pch {
  Descriptor file;  ///< Sealed and in memory. None if the prefix is better compiled afresh.
  std::uint64_t bytes = 0;
  std::string log;  ///< The warnings that a compile with it no longer gives.
  orders::LookupsT lookups;
  Digest found{};       ///< What the look-ups in the user's files found.
  bool failed = false;  ///< The prefix does not compile this way; another plan may.
  std::vector<std::string> open_options;   ///< The plan's, when it was built.
  std::vector<std::uint64_t> identifiers;  ///< See server/worker/tools/pch_identifiers.hpp.
};

/// Whether a compile with `PCH`, whose look-ups were `paths`, reached one of the PCH's files
/// through another link. After a precompiled header, `#pragma once` knows a file only by its folder
/// and name, so that compile has read the file twice where one without a PCH would not.
bool reads_again_by_another_name(const Pch& pch, const proto::SourceSet& sources,
                                 std::span<const std::string> paths);

using PchPtr = std::shared_ptr<const Pch>;

/// Precompiled headers, bounded in bytes; the least recently used goes first. Thread-safe.
class PchStore {
 public:
  /// The right, and the duty, to build one PCH. Those who need it wait until this is destroyed.
  class Claim {
   public:
    Claim(PchStore& store, PchPlan plan) : store_(store), plan_(std::move(plan)) {}
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;
    ~Claim();

    [[nodiscard]] const PchPlan& plan() const { return plan_; }
    void deliver(PchPtr pch);

   private:
    PchStore& store_;
    PchPlan plan_;
  };

  /// One plan of a job, and what earlier jobs say of it.
  struct Choice {
    PchPlan plan;
    bool asked_before = false;
    bool changing = false;  ///< Its includes were asked for before, with other files or macros.
  };

  struct Lookup {
    PchPtr pch;                     ///< The best one that is current and has a file.
    const PchPlan* plan = nullptr;  ///< The one among the choices that it serves.
    std::shared_ptr<Claim> claim;   ///< Set if a better one is worth building.
    bool asked_before = false;      ///< For the claim's plan.
  };

  explicit PchStore(std::uint64_t limit) : limit_(limit) {}

  /// Notes that a job has these plans. Call it once for each job.
  std::vector<Choice> note(std::vector<PchPlan> plans);

  /// If the PCH that is worth building is being built already, this waits for it until
  /// `deadline`.
  Lookup find(std::span<const Choice> choices, const proto::SourceSet& sources,
              const std::stop_token& stop, Deadline deadline);

  void clear();

  /// Keeps the record that `PCH` was tried, without its file.
  void retire(const PchPtr& pch);

  [[nodiscard]] std::uint64_t bytes() const;
  [[nodiscard]] bool is_off() const { return limit_ == 0; }

 private:
  PchPtr current(const PchPlan& plan, const proto::SourceSet& sources);
  const Choice* survey(std::span<const Choice> choices, const proto::SourceSet& sources,
                       Lookup& lookup);

  std::uint64_t limit_;
  mutable std::mutex mutex_;
  std::condition_variable_any built_;
  std::list<std::pair<Digest, PchPtr>> kept_;  // The most recent first.
  std::uint64_t bytes_ = 0;
  std::unordered_set<Digest, DigestHash> building_;
  std::unordered_set<Digest, DigestHash> asked_;  // Build keys and includes keys.
};

}  // namespace kiln::server
