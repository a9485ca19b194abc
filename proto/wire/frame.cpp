#include "proto/wire/frame.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include <kiln/error.hpp>

#include "base/text.hpp"
#include "proto/values/limits.hpp"

namespace kiln::proto {
namespace {

static_assert(std::endian::native == std::endian::little, "CUDA has no big-endian host");

using Length = std::uint32_t;
constexpr std::size_t usual_buffer_bytes = std::size_t{16} * 1024;
constexpr std::size_t max_kept_bytes = 4 * usual_buffer_bytes;

void check_length(std::size_t length, std::size_t limit, ErrorCode code) {
  if (length <= limit) return;
  throw Error(code, concat("A message of ", length, " bytes is over the limit of ", limit, "."));
}

}  // namespace

std::string make_frame(std::string_view payload) {
  check_length(payload.size(), limits::frame_bytes, ErrorCode::limit_exceeded);
  const auto length = static_cast<Length>(payload.size());
  std::string frame;
  frame.reserve(sizeof length + payload.size());
  frame.append(reinterpret_cast<const char*>(&length), sizeof length);
  frame.append(payload);
  return frame;
}

std::span<char> FrameReader::room() {
  std::memmove(buffer_.data(), buffer_.data() + begin_, begin_ == 0 ? 0 : end_ - begin_);
  end_ -= begin_;
  begin_ = 0;
  if (end_ == buffer_.size()) {
    // Reserving touches no page, and saves the copies that doubling would make.
    const std::size_t whole = announced().value_or(0);
    if (whole > buffer_.capacity() && end_ >= max_kept_bytes) buffer_.reserve(whole);
    buffer_.resize(std::max({usual_buffer_bytes, end_ + 1, std::min(2 * end_, whole)}));
  }
  return std::span(buffer_).subspan(end_);
}

std::optional<std::size_t> FrameReader::announced() const {
  Length length = 0;
  if (end_ - begin_ < sizeof length) return std::nullopt;
  std::memcpy(&length, buffer_.data() + begin_, sizeof length);
  check_length(length, limit_, ErrorCode::protocol);
  return sizeof length + length;
}

std::optional<std::string> FrameReader::next() {
  const auto size = announced();
  if (!size || end_ - begin_ < *size) return std::nullopt;

  if (begin_ == 0 && *size == buffer_.size() && *size > max_kept_bytes) {
    end_ = 0;
    return std::move(std::exchange(buffer_, {}).erase(0, sizeof(Length)));
  }
  std::string payload = buffer_.substr(begin_ + sizeof(Length), *size - sizeof(Length));
  begin_ += *size;
  if (buffer_.size() > max_kept_bytes) {
    buffer_.substr(begin_, end_ - begin_).swap(buffer_);
    begin_ = 0;
    end_ = buffer_.size();
  }
  return payload;
}

}  // namespace kiln::proto
