#pragma once

#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <stop_token>

namespace kiln::server {

/// Thrown when a compile is stopped so that older ones have room. It is to run again later.
struct PreemptedForMemory : std::exception {};

/// Keeps the memory of all compiles together under a limit. The oldest is never stopped, so one
/// always gets on. Thread-safe.
class MemoryBudget {
 public:
  /// One running compile's part.
  class Share {
   public:
    explicit Share(MemoryBudget& budget);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

    /// False if this compile no longer fits beside those that are older.
    [[nodiscard]] bool grow_to(std::uint64_t bytes);

   private:
    MemoryBudget& budget_;
    std::list<std::uint64_t>::iterator bytes_;
    bool is_preempted_ = false;
  };

  explicit MemoryBudget(std::uint64_t limit) : limit_(limit) {}

  /// Until a compile has ended without being crowded out, none runs, or `stop` is requested.
  void wait_for_room(const std::stop_token& stop);

 private:
  std::uint64_t limit_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<std::uint64_t> shares_;  // The oldest first.
  std::uint64_t endings_ = 0;
};

}  // namespace kiln::server
