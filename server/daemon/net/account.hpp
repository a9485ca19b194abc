#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <utility>

namespace kiln::server {

/// The memory that the daemon holds for a connection, a process, a user or everyone. Each counts
/// towards the next. For one thread.
struct MemoryAccount {
  std::shared_ptr<MemoryAccount> parent = nullptr;
  std::size_t limit = std::numeric_limits<std::size_t>::max();
  std::size_t bytes = 0;
  std::size_t connections = 0;

  [[nodiscard]] bool has_room() const { return bytes < limit && (!parent || parent->has_room()); }
};

/// Bytes that count towards an account for as long as this lives.
class MemoryCharge {
 public:
  explicit MemoryCharge(std::shared_ptr<MemoryAccount> account, std::size_t bytes = 0)
      : account_(std::move(account)) {
    set(bytes);
  }
  MemoryCharge(MemoryCharge&& other) noexcept
      : account_(std::move(other.account_)), bytes_(other.bytes_) {}
  MemoryCharge& operator=(MemoryCharge&&) = delete;
  ~MemoryCharge() { set(0); }

  void set(std::size_t bytes) {
    for (MemoryAccount* each = account_.get(); each != nullptr; each = each->parent.get())
      each->bytes += bytes - bytes_;
    bytes_ = bytes;
  }

  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<MemoryAccount> account_;
  std::size_t bytes_ = 0;
};

}  // namespace kiln::server
