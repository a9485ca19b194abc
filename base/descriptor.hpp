#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <kiln/error.hpp>

namespace kiln {

using Clock = std::chrono::steady_clock;
using Deadline = Clock::time_point;

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    other.close();
    return *this;
  }
  ~Descriptor() { close(); }

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  int release() noexcept { return std::exchange(number_, -1); }
  void close() noexcept;

 private:
  int number_ = -1;
};

/// "`what`: " and the text of `errno`.
Error system_error(std::string_view what, ErrorCode code = ErrorCode::internal);

/// The two ends of a new Unix socket of `type`.
std::pair<Descriptor, Descriptor> socket_pair(int type);

/// Waits for one of the poll(2) `events`, or a hang-up. False if the deadline came first.
bool wait_for(int descriptor, int events, Deadline deadline);

/// Reads a pipe or socket to its end. Nothing if the deadline came first.
std::optional<std::string> read_until_closed(int descriptor, Deadline deadline);

/// Takes an exclusive flock(2). False if the deadline came first.
bool lock_file(int descriptor, Deadline deadline);

}  // namespace kiln
