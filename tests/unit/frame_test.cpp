// How a stream of bytes is cut into payloads.

#include <gtest/gtest.h>

#include <algorithm>

#include "proto/values/limits.hpp"
#include "proto/wire/frame.hpp"
#include "tests/support/errors.hpp"
#include "tests/unit/wire_bytes.hpp"

namespace kiln::proto {
namespace {

std::vector<std::string> read_in_pieces(std::string_view stream, std::size_t piece) {
  FrameReader reader;
  std::vector<std::string> payloads;
  while (!stream.empty()) {
    const std::span<char> room = reader.room();
    const std::size_t count = stream.copy(room.data(), std::min(piece, room.size()));
    stream.remove_prefix(count);
    reader.commit(count);
    while (auto payload = reader.next()) payloads.push_back(std::move(*payload));
  }
  return payloads;
}

TEST(Frames, ComeOutWholeHoweverTheStreamIsSplit) {
  const std::vector<std::string> payloads = {"one", "", std::string(40'000, 'x') + "end", "two"};
  std::string stream;
  for (const std::string& payload : payloads) stream += make_frame(payload);
  EXPECT_EQ(hex(stream.substr(0, 7)), "030000006f6e65");
  for (const std::size_t piece : {1U, 3U, 5U, 4096U, 100'000U})
    EXPECT_TRUE(read_in_pieces(stream, piece) == payloads) << piece;
  EXPECT_EQ(read_in_pieces(stream.substr(0, stream.size() - 1), 7).size(), 3U);
}

TEST(Frames, AClaimedLengthIsCheckedAndReservesNothing) {
  EXPECT_ERROR(read_in_pieces(from_hex("01000010"), 1), protocol, "268435457 bytes");
  EXPECT_ERROR(read_in_pieces(from_hex("ffffffff"), 4), protocol, "over the limit");

  FrameReader reader;
  reader.commit(from_hex("00000010").copy(reader.room().data(), 4));
  EXPECT_FALSE(reader.next());
  EXPECT_LT(reader.room().size(), limits::mebibyte);
}

}  // namespace
}  // namespace kiln::proto
