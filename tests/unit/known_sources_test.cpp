// Requests that name files which the daemon has already.

#include <gtest/gtest.h>

#include "base/text.hpp"
#include "proto/values/limits.hpp"
#include "proto/wire/decoder.hpp"
#include "proto/wire/encoder.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/serve/remembered_sources.hpp"
#include "tests/support/errors.hpp"
#include "tests/unit/contents.hpp"

namespace kiln::proto {
namespace {

constexpr std::size_t header_bytes = 10'000;

SourceSet ten_headers() {
  SourceEntries::Map entries = {{"@0", {}}, {"@0/k.cu", {text("first"), ""}}, {"@1", {}}};
  for (char name = 'a'; name < 'k'; ++name)
    entries[concat("@1/", name)].contents = text(std::string(header_bytes, name));
  return {.entries = SourceEntries(entries), .main = "@0/k.cu", .include_dirs = {"@1"}};
}

SourceSet with_main(SourceSet sources, ContentsPtr main) {
  sources.entries = sources.entries.with_texts({{sources.main, std::move(main)}});
  return sources;
}

// The bytes of the frame, which must bring the daemon the same sources.
std::size_t bytes_to_send(const SourceSet& sources, Encoder& encoder, Decoder& decoder) {
  const std::string payload = encoder.frame({1, CompileRequest{.sources = sources}}).substr(4);
  const SourceSet received =
      std::get<CompileRequest>(decoder.message(payload).body).sources.value();
  EXPECT_EQ(server::sources_digest(received), server::sources_digest(sources));
  return payload.size();
}

TEST(NewTexts, GiveTheKeyThatTheWholeListWould) {
  const SourceSet first = ten_headers();
  SourceSet changed = with_main(first, text("second"));
  changed.entries = changed.entries.with_texts({{"@1/j", text("last")}});
  SourceEntries::Map map = first.entries.map();
  map["@0/k.cu"].contents = text("second");
  map["@1/j"].contents = text("last");
  SourceSet whole = first;
  whole.entries = SourceEntries(map);

  EXPECT_EQ(server::sources_digest(changed), server::sources_digest(whole));
  EXPECT_NE(server::sources_digest(changed), server::sources_digest(first));
  EXPECT_EQ(changed.entries.text_bytes(), whole.entries.text_bytes());
  EXPECT_EQ(changed.main_contents().text(), "second");
  EXPECT_EQ(first.main_contents().text(), "first");
}

TEST(NewTexts, MustBeOfFilesAndWithinTheLimit) {
  const SourceEntries entries = ten_headers().entries;
  EXPECT_ERROR(entries.with_texts({{"@1", text("")}}), invalid_argument, "not a file");
  EXPECT_ERROR(entries.with_texts({{"@1/../x", text("")}}), invalid_argument, "not a file");
  EXPECT_ERROR(entries.with_texts({{"@1/a", nullptr}}), invalid_argument, "not a file");
  EXPECT_ERROR(entries.with_texts({{"@1/a", text(std::string(limits::source_bytes, ' '))}}),
               limit_exceeded, "limits");
}

TEST(NewTexts, TheHeadersCrossOnceForAnyNumberOfThem) {
  const SourceSet first = ten_headers();
  Encoder encoder;
  Decoder decoder;
  encoder.adapt_to(own_welcome({}));
  EXPECT_GT(bytes_to_send(with_main(first, text("")), encoder, decoder), 10 * header_bytes);
  const std::size_t held = decoder.held_bytes();
  for (int i = 0; i < 3000; ++i) {
    const SourceSet sources = with_main(first, text(concat(i, std::string(1000, ' '))));
    ASSERT_LT(bytes_to_send(sources, encoder, decoder), 1300);
  }
  EXPECT_EQ(decoder.held_bytes(), held);

  const SourceSet kept = with_main(first, text(std::string(1000, 'k')));
  for (int i = 0; i < 2; ++i) EXPECT_GT(bytes_to_send(kept, encoder, decoder), 1000);
  EXPECT_LT(bytes_to_send(kept, encoder, decoder), 300);
}

TEST(NewTexts, AnOlderDaemonGetsWholeLists) {
  const SourceSet sources = with_main(ten_headers(), text("second"));
  const std::string payload = Encoder().frame({1, CompileRequest{.sources = sources}}).substr(4);
  const SourceSet received =
      std::get<CompileRequest>(Decoder().message(payload).body).sources.value();
  EXPECT_TRUE(received.entries.new_texts().empty());
  EXPECT_EQ(received.main_contents().text(), "second");
}

class Remembering : public ::testing::Test {
 protected:
  void remember(const std::string& name, const SourceSet& sources, const server::Caller& caller) {
    CompileRequest request{.sources = sources, .remember = Remember{{}, name, "receipt"}};
    EXPECT_TRUE(remembered.settle(request, caller));
    EXPECT_FALSE(request.remember);
  }
  std::uint64_t handle_of(const std::string& name, const server::Caller& caller) {
    return remembered.recall({{}, name}, caller).handle;
  }

  server::Caller owner{.client_id = {.user = ::geteuid()}, .gone = {}};
  server::Caller guest{.client_id = {.user = ::geteuid() + 1}, .gone = {}};
  server::RememberedSources remembered{25 * header_bytes};
};

TEST_F(Remembering, IsForTheDaemonsOwnUserAlone) {
  const SourceSet first = ten_headers();
  remember("own", first, owner);
  remember("own", with_main(ten_headers(), text("a guest's")), guest);
  remember("other", first, guest);
  EXPECT_EQ(handle_of("other", owner) + handle_of("other", guest) + handle_of("own", guest), 0);
  EXPECT_EQ(remembered.recall({{}, "own"}, guest).receipt, "");

  CompileRequest request{.sources = first, .recalled = handle_of("own", owner)};
  request.sources.value().entries = {{"@0/k.cu", {text("second"), ""}}};
  CompileRequest guests = request;
  EXPECT_FALSE(remembered.settle(guests, guest));
  ASSERT_TRUE(remembered.settle(request, owner));
  EXPECT_EQ(request.sources.value().entries.original().serial(), first.entries.serial());
  EXPECT_EQ(request.sources.value().main_contents().text(), "second");
}

TEST_F(Remembering, DropsTheLeastRecentAndCountsASharedTextOnce) {
  const SourceSet shared = ten_headers();
  for (const char* name : {"a", "b", "c"}) remember(name, shared, owner);
  remember("d", ten_headers(), owner);
  const std::uint64_t dropped = handle_of("d", owner);
  for (const char* name : {"a", "b", "c"}) EXPECT_NE(handle_of(name, owner), 0);

  remember("e", ten_headers(), owner);
  EXPECT_EQ(handle_of("d", owner), 0);
  for (const char* name : {"a", "b", "c", "e"}) EXPECT_NE(handle_of(name, owner), 0);
  CompileRequest late{.sources = shared, .recalled = dropped};
  EXPECT_FALSE(remembered.settle(late, owner));
}

}  // namespace
}  // namespace kiln::proto
