#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "proto/values/limits.hpp"

namespace kiln::proto {

// A frame is its payload's length, as four little-endian bytes, and then the payload.

/// Throws Error if `payload` is over the limit.
std::string make_frame(std::string_view payload);

/// Cuts a byte stream into payloads. The memory that it touches grows with the bytes that arrive,
/// not with the length that a frame claims.
class FrameReader {
 public:
  explicit FrameReader(std::size_t limit = limits::frame_bytes) : limit_(limit) {}

  /// Room for the next read. Report how much of it was filled with `commit`.
  std::span<char> room();
  void commit(std::size_t count) { end_ += count; }

  /// The next whole payload, in a buffer of its own and so aligned for any field. Throws Error if
  /// the next frame is over the limit.
  std::optional<std::string> next();

  /// The size of the next frame, once its length has arrived. Throws as `next` does.
  [[nodiscard]] std::optional<std::size_t> announced() const;

 private:
  std::size_t limit_;
  std::string buffer_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace kiln::proto
