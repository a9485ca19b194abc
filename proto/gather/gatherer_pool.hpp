#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "proto/gather/gatherer.hpp"

namespace kiln::proto {

/// Keeps the gatherers of recent requests, since checking one costs a fraction of making it, and
/// its sources are then known to the daemon and hashed already. Thread-safe.
class GathererPool {
  struct Kept {
    std::string name;
    std::unique_ptr<Gatherer> gatherer;
    std::string name_in_daemon = {};  // Empty if the daemon is not to remember its files.
  };

 public:
  /// Asks the daemon what it remembers, and gives its answer.
  using Recall = std::function<Body(RecallRequest)>;

  /// A gatherer for its holder alone. It goes back to the pool, which must outlive it.
  class Loan {
   public:
    Loan() = default;
    Loan(Loan&& other) noexcept = default;
    Loan& operator=(Loan&& other) noexcept = default;
    ~Loan();

    explicit operator bool() const { return !kept_.empty(); }
    Gatherer& operator*() const { return *kept_.front().gatherer; }
    Gatherer* operator->() const { return &**this; }

    /// Gives `request` the sources, and what the daemon is to remember or recall of them.
    void fill(CompileRequest& request) const;

    /// Takes the daemon's answer to that. True if it may have forgotten the files that it was to
    /// recall, which the gatherer has then read: ask again.
    [[nodiscard]] bool recovers_from(const Body& answer) const;

   private:
    friend GathererPool;
    GathererPool* pool_ = nullptr;
    std::list<Kept> kept_;  // At most one, so that it moves in and out with no allocation.
  };

  explicit GathererPool(Contents::Form form = Contents::Form::plain) : files_(form) {}

  /// For `spec` as the disk is now. Throws Error if the main file cannot be read. With `recall`,
  /// the gatherer may have a handle in place of the files on disk.
  Loan borrow(const SourceSpec& spec, const Recall& recall = {});

  /// A copy of `frozen`, which is not checked against the disk.
  Loan copy(const Gatherer& frozen);

 private:
  std::unique_ptr<Gatherer> from_daemon(const SourceSpec& spec, const std::string& name,
                                        const Recall& recall);

  FileCache files_;
  FileCache objects_{Contents::Form::object};
  std::mutex mutex_;
  std::list<Kept> idle_;  // The most recent first.
};

}  // namespace kiln::proto
