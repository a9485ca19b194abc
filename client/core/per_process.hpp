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
    const Instance* instance = instance_.load();
    if (instance != nullptr && instance->generation == fork_generation()) delete instance;
  }

  T& get() {
    Instance* instance = instance_.load();
    if (instance != nullptr && instance->generation == fork_generation()) return instance->value;
    auto fresh = std::make_unique<Instance>();
    fresh->inherited = instance;
    return instance_.compare_exchange_strong(instance, fresh.get()) ? fresh.release()->value
                                                                    : instance->value;
  }

 private:
  struct Instance {
    std::uint64_t generation = fork_generation();
    Instance* inherited = nullptr;  // Kept reachable, so that leak checkers do not report it.
    T value;
  };

  std::atomic<Instance*> instance_ = nullptr;
};

}  // namespace kiln::client
