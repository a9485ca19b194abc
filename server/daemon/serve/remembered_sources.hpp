#pragma once

#include <list>
#include <unordered_map>

#include "proto/wire/messages.hpp"
#include "server/daemon/queue/caller.hpp"

namespace kiln::server {

/// The files that the daemon's own user has sent lately, so that a new process need not read them.
/// Another user gets none and leaves none, since it may not be able to read them. For one thread.
class RememberedSources {
 public:
  explicit RememberedSources(std::size_t limit) : limit_(limit) {}

  proto::RecallReply recall(const proto::RecallRequest& request, const Caller& caller);

  /// Does what the request's `recalled` and `remember` ask, and clears both. False if the handle
  /// is not known. Throws Error if the sources are malformed.
  [[nodiscard]] bool settle(proto::CompileRequest& request, const Caller& caller);

 private:
  struct Set {
    std::string name;
    std::string receipt;
    std::uint64_t handle = 0;
    proto::SourceEntries entries;

    [[nodiscard]] std::size_t bytes_without_texts() const;
  };
  using Order = std::list<Set>;

  static std::uint64_t random_start();
  void add(Set set);
  void erase(Order::iterator set);

  std::size_t limit_;
  std::size_t bytes_ = 0;
  Order sets_;  // The most recent first.
  // The sets of one process share most of their texts, and each text counts once.
  std::unordered_map<const proto::Contents*, std::size_t> uses_;
  // A handle must mean nothing to the next daemon.
  std::uint64_t last_handle_ = random_start();
};

}  // namespace kiln::server
