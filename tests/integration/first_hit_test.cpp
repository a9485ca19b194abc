// A new client whose headers the daemon remembers.

#include <gtest/gtest.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>

#include "base/descriptor.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

class FirstHit : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string all;
    for (int i = 0; i < 10; ++i) {
      dir.write(concat("include/", i, ".h"), concat("enum { N", i, " = ", i, " };\n"));
      all += concat("#include <", i, ".h>\n");
    }
    dir.write("include/named.h", "enum { NAMED = 40 };\n");
    dir.write("early/other.h", "");
    const std::string last = dir.write("include/all.h", all);
    ASSERT_TRUE(eventually([&] { return stamp_of(last)->is_settled(); }));
    ASSERT_GE(::inotify_add_watch(opens.get(), last.c_str(), IN_OPEN), 0);
    EXPECT_EQ(value_of("N1", daemon.client()), 1);
    EXPECT_TRUE(has_read_headers());
  }

  [[nodiscard]] Request request(const std::string& value, const std::string& head = "") const {
    Request made = text_request(concat("#include <all.h>\n", head, '\n', sized(value)));
    made.include_dirs = {dir.path("early"), dir.path("include")};
    return made;
  }
  [[nodiscard]] unsigned value_of(const std::string& value, const Client& client) const {
    return size_in(client.compile(request(value)));
  }

  /// Since the last call.
  [[nodiscard]] bool has_read_headers() const {
    std::array<char, 4096> events{};
    return ::read(opens.get(), events.data(), events.size()) > 0;
  }

  TempDir dir{"/var/tmp"};  // On a tmpfs, which /tmp can be, every check reads the files.
  Daemon daemon;
  Descriptor opens{::inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
};

TEST_F(FirstHit, ReadsNoHeaderAndNeitherDoesANewText) {
  const Client client = daemon.client();
  EXPECT_EQ(client.compile(request("N1")).origin(), Origin::memory);
  EXPECT_EQ(value_of("N2", client), 2);
  EXPECT_EQ(value_of("N3", daemon.client()), 3);
  EXPECT_ERROR(client.compile(request("1", "#define N4 +\n#error N4")), compile_failed, "error");
  EXPECT_FALSE(has_read_headers());
}

TEST_F(FirstHit, SeesAnEditedHeaderAndOneThatHidesAnother) {
  const Client recalling = daemon.client();
  EXPECT_EQ(value_of("N1", recalling), 1);
  dir.write("include/1.h", "enum { N1 = 7 };\n");
  EXPECT_EQ(value_of("N1", daemon.client()), 7);
  EXPECT_EQ(value_of("N1", recalling), 7);

  ASSERT_TRUE(eventually([&] {
    std::ignore = has_read_headers();
    return value_of("N1", daemon.client()) == 7 && !has_read_headers();
  }));
  dir.write("early/1.h", "enum { N1 = 8 };\n");
  EXPECT_EQ(value_of("N1", daemon.client()), 8);
}

TEST_F(FirstHit, SendsTheHeadersToADaemonThatHasForgottenThem) {
  const Client client = daemon.client();
  EXPECT_EQ(value_of("N1", client), 1);
  daemon.restart();
  EXPECT_EQ(client.compile(request("N1")).origin(), Origin::disk);
  EXPECT_TRUE(has_read_headers());
  EXPECT_EQ(daemon.stats().errors, 0);
  EXPECT_EQ(value_of("N2", daemon.client()), 2);
  EXPECT_FALSE(has_read_headers());
}

TEST_F(FirstHit, FindsAHeaderThatOnlyAMacroNames) {
  const std::string head = "#define H <named.h>\n#include H";
  for (int process = 0; process < 2; ++process)
    EXPECT_EQ(size_in(daemon.client().compile(request("NAMED", head))), 40);
}

}  // namespace
}  // namespace kiln::test
