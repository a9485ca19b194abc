#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

namespace kiln::client {

/// A number that is higher in a forked child than in its parent. It costs no system call.
std::uint64_t fork_generation();

/// A `T` of this process's own. A forked child gets a new one and never touches its parent's,
/// whose locks may be held by threads that the child does not have.
template <class T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    const Slot* slot = slot_.load();
    if (slot != nullptr && slot->generation == fork_generation()) delete slot;
  }

  T& get() {
    Slot* slot = slot_.load();
    if (slot != nullptr && slot->generation == fork_generation()) return slot->value;
    auto fresh = std::make_unique<Slot>();
    fresh->inherited = slot;
    return slot_.compare_exchange_strong(slot, fresh.get()) ? fresh.release()->value : slot->value;
  }

 private:
  struct Slot {
    std::uint64_t generation = fork_generation();
    Slot* inherited = nullptr;  // Kept reachable, so that leak checkers do not report it.
    T value;
  };

  std::atomic<Slot*> slot_ = nullptr;
};

}  // namespace kiln::client
