#pragma once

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
  };

 public:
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

   private:
    friend GathererPool;
    GathererPool* pool_ = nullptr;
    std::list<Kept> kept_;  // At most one, so that it moves in and out with no allocation.
  };

  explicit GathererPool(Contents::Form form = Contents::Form::plain) : files_(form) {}

  /// For `spec` as the disk is now. Throws Error if the main file cannot be read.
  Loan borrow(const SourceSpec& spec);

  /// A copy of `frozen`, which is not checked against the disk.
  Loan copy(const Gatherer& frozen);

 private:
  FileCache files_;
  std::mutex mutex_;
  std::list<Kept> idle_;  // The most recent first.
};

}  // namespace kiln::proto
