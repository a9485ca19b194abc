#include "proto/wire/frame.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

#include <kiln/error.hpp>

#include "proto/limits.hpp"
#include "proto/text.hpp"

namespace kiln::proto {
namespace {

static_assert(std::endian::native == std::endian::little, "CUDA has no big-endian host");

using Length = std::uint32_t;
constexpr std::size_t usual_buffer_bytes = std::size_t{16} * 1024;

void check_length(std::size_t length, ErrorCode code) {
  if (length <= limits::frame_bytes) return;
  throw Error(code, concat("A message of ", length, " bytes is over the limit of ",
                           limits::frame_bytes, "."));
}

}  // namespace

std::string make_frame(std::string_view payload) {
  check_length(payload.size(), ErrorCode::limit_exceeded);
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
  if (end_ == 0 && buffer_.size() > limits::mebibyte) std::string().swap(buffer_);
  if (end_ == buffer_.size()) buffer_.resize(std::max(usual_buffer_bytes, 2 * end_));
  return std::span(buffer_).subspan(end_);
}

std::optional<std::string> FrameReader::next() {
  Length length = 0;
  if (end_ - begin_ < sizeof length) return std::nullopt;
  std::memcpy(&length, buffer_.data() + begin_, sizeof length);
  check_length(length, ErrorCode::protocol);
  if (end_ - begin_ < sizeof length + length) return std::nullopt;

  std::string payload = buffer_.substr(begin_ + sizeof length, length);
  begin_ += sizeof length + length;
  return payload;
}

}  // namespace kiln::proto
