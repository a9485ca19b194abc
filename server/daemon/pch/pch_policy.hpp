#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "server/daemon/pch/pch_store.hpp"
#include "server/daemon/workers/worker_pool.hpp"

namespace kiln::server {

/// Decides which precompiled header (PCH) one task uses, and which it builds for later tasks. It is
/// shared, since building a PCH can outlast the task's compile.
class PchPolicy : public std::enable_shared_from_this<PchPolicy> {
 public:
  /// A PCH serves only the tasks of the `user` for whom it was built.
  PchPolicy(PchStore& store, WorkerPool& pool, std::shared_ptr<WorkerPool::StagedTask> staged,
            uid_t user);

  /// Finds the best PCH for the task. It builds or awaits one until `deadline`, if that is likely
  /// to be repaid.
  PchStore::Lookup obtain(const std::stop_token& stop, Deadline deadline);

  /// Carries out `order` with the PCH of `lookup`, and gives the report that it would have had
  /// without. Nothing if there is no PCH, or if the compile must run without it.
  std::optional<orders::ReportT> compile_with(const PchStore::Lookup& lookup, orders::OrderT order,
                                              const std::stop_token& stop, Deadline deadline);

  /// A PCH that NVRTC crashed with or turned down is not offered again. That is known to be the
  /// PCH's fault only once the same compile has ended without it.
  void note_compiled_without();

  /// Stops the build that runs on the side, if there is one.
  void abandon() { abandoned_.request_stop(); }

 private:
  [[nodiscard]] bool is_allowed() const;
  [[nodiscard]] Digest context() const;
  [[nodiscard]] std::vector<std::string> options_but_users_macros() const;
  void follow(const PchPlan& plan, std::span<const std::string> built_with,
              orders::OrderT& order) const;
  void build_on_the_side(std::shared_ptr<PchStore::Claim> claim);
  PchPtr build(Worker worker, const PchPlan& plan, const std::stop_token& stop, Deadline deadline);

  PchStore& store_;
  WorkerPool& pool_;
  std::shared_ptr<WorkerPool::StagedTask> staged_;
  const Task& task_;
  uid_t user_;
  std::vector<PchStore::Choice> choices_;
  PchPtr suspect_;
  std::stop_source abandoned_;
};

}  // namespace kiln::server
