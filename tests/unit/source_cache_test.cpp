// What the two ends of a connection keep of the files that have crossed it.

#include <gtest/gtest.h>

#include <algorithm>

#include "proto/values/limits.hpp"
#include "proto/wire/decoder.hpp"
#include "proto/wire/encoder.hpp"
#include "tests/support/errors.hpp"
#include "tests/unit/contents.hpp"
#include "tests/unit/wire_bytes.hpp"

namespace kiln::proto {
namespace {

struct SourceCache : testing::Test {
  static Message request(const ContentsPtr& file) {
    SourceSet sources;
    sources.entries = {{"@0/a.cu", {file, ""}}};
    return {1, CompileRequest{.sources = sources}};
  }

  // Checks that `file` arrives, and tells whether its text had to be sent.
  bool sends_text(const ContentsPtr& file) {
    const std::string frame = encoder.frame(request(file));
    const Message received = decode(frame, decoder);
    const SourceSet sources = std::get<CompileRequest>(received.body).sources.value_or(SourceSet{});
    EXPECT_TRUE(sources.entries.map().at("@0/a.cu").contents->text() == file->text());
    return frame.size() > file->text().size();
  }

  Encoder encoder;
  Decoder decoder;
  ContentsPtr a = text(std::string(1000, 'a'));
  ContentsPtr b = text(std::string(1000, 'b'));
};

TEST_F(SourceCache, CarryAFileOncePerConnection) {
  EXPECT_TRUE(sends_text(a));
  EXPECT_TRUE(sends_text(b));
  EXPECT_FALSE(sends_text(a));
  EXPECT_FALSE(sends_text(b));
  Decoder other;
  EXPECT_ERROR(decode(encoder.frame(request(a)), other), protocol, "never sent");
}

TEST_F(SourceCache, AreForgottenOnBothSidesAtTheLimits) {
  std::vector<ContentsPtr> alive = {text(std::string(limits::source_bytes - 1000, 'x'))};
  EXPECT_TRUE(sends_text(a));
  EXPECT_TRUE(sends_text(alive.front()));
  EXPECT_FALSE(sends_text(a));
  EXPECT_TRUE(sends_text(b));
  EXPECT_TRUE(sends_text(a));

  for (std::size_t held = 2; held < limits::source_entries; ++held) {
    sends_text(alive.emplace_back(text("")));
  }
  EXPECT_FALSE(sends_text(a));
  sends_text(text(""));
  EXPECT_TRUE(sends_text(a));
}

TEST_F(SourceCache, DoNotPileUpTextsThatTheSenderHasDropped) {
  const ContentsPtr header = text(std::string(50'000, 'h'));
  std::size_t max_held = 0;
  int resent = 0;
  for (int i = 0; i < 2000; ++i) {
    sends_text(text(std::string(1000, 'x')));
    resent += sends_text(header) ? 1 : 0;
    max_held = std::max(max_held, decoder.held_bytes());
  }
  EXPECT_LT(max_held, 5 * header->text().size());
  EXPECT_LT(resent, 50);  // So the header costs about as much as the other texts do.
}

TEST_F(SourceCache, KeepAShortListOnceItHasComeAgain) {
  const auto arrives_as = [&](const Message& message) {
    const Message received = decode(encoder.frame(message), decoder);
    return std::get<CompileRequest>(received.body).sources.value_or(SourceSet{}).entries;
  };
  const Message repeated = request(a);
  const SourceEntries first = arrives_as(repeated);
  const SourceEntries second = arrives_as(repeated);
  EXPECT_NE(second.serial(), first.serial());
  EXPECT_EQ(arrives_as(request(b)).map().at("@0/a.cu").contents->text(), b->text());
  EXPECT_EQ(arrives_as(repeated).serial(), second.serial());
  EXPECT_EQ(second.map().at("@0/a.cu").contents->text(), a->text());

  const auto held_after_pairs = [&] {
    for (int i = 0; i < 2000; ++i) {
      const Message twice = request(a);
      arrives_as(twice);
      arrives_as(twice);
    }
    return decoder.held_bytes();
  };
  const std::size_t held = held_after_pairs();
  EXPECT_EQ(held_after_pairs(), held);
}

TEST_F(SourceCache, AreBoundedWhenTheSenderNeverForgets) {
  const std::string frame = encoder.frame(request(a));
  for (std::size_t held = 0; held < limits::source_entries; ++held) decode(frame, decoder);
  EXPECT_ERROR(decode(frame, decoder), protocol, "more source text");
}

TEST_F(SourceCache, StayInStepAfterAFrameThatWasTooLargeToSend) {
  Message oversize = request(a);
  std::get<CompileRequest>(oversize.body).defines.emplace_back(limits::frame_bytes, 'x');
  EXPECT_ERROR(encoder.frame(oversize), limit_exceeded, "over the limit");
  EXPECT_TRUE(sends_text(b));
  EXPECT_TRUE(sends_text(a));
  EXPECT_FALSE(sends_text(b));
}

}  // namespace
}  // namespace kiln::proto
