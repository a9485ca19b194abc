#pragma once

#include <span>

#include "client/core/compile_call.hpp"
#include "client/core/connection_pool.hpp"
#include "client/core/snapshot_memo.hpp"
#include "client/cuda/context.hpp"

namespace kiln::client {

/// What the calls of one client share, in one process.
struct Resources {
  ConnectionPool& connections;
  proto::GathererPool& gatherers;
  SnapshotMemo& snapshots;

  /// Asks the daemon whether it has a request's files. `address` must outlive the result.
  [[nodiscard]] proto::GathererPool::Recall recall(const Address& address,
                                                   std::chrono::milliseconds timeout) const;
};

/// The current device, unless `target` is spelled out, and so may be meant for another machine.
std::optional<proto::Device> device_for(const std::string& target);

/// Requests on their way to artifacts. All that it is made from must outlive it.
class Compilation {
 public:
  /// Gathers the files. With a `context`, the code must run on its device. Throws Error.
  Compilation(const Address& address, const Resources& resources, std::span<const Request> requests,
              const cuda::Context* context);
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;

  /// As Conversation::advance.
  bool advance(Deadline until) { return !conversation_ || conversation_->advance(until); }

  /// Waits for all, and throws the first failure. Call it once.
  std::vector<Artifact> artifacts();

 private:
  // A request that has to go to the daemon.
  struct Asked {
    std::size_t place = 0;
    std::optional<proto::Device> device;
    CompileCall call;
  };

  bool take(Asked& asked, proto::Body body);

  Resources resources_;
  std::span<const Request> requests_;
  std::vector<std::optional<Artifact>> results_;
  std::vector<std::exception_ptr> failures_;
  std::vector<Asked> asked_;
  Exchange exchange_;
  std::optional<Conversation> conversation_;
};

}  // namespace kiln::client
