// How kilnd reads the flags and the URL of a shared cache.

#include "server/daemon/store/fleet/link.hpp"
#include "tests/fleet/fleet.hpp"
#include "tests/support/errors.hpp"

namespace kiln::test {
namespace {

TEST(SharedFlags, BadOnesAreWrongUsageAndQuoteNoPassword) {
  const TempDir dir;
  const std::string server = "--shared-cache=unix://:hush@" + dir.path("nothing");
  const std::string good = "--shared-secret-file=" + dir.write("good", secret);
  for (const auto& [flags, complaint] : std::vector<std::pair<Words, const char*>>{
           {{server}, "--shared-unsigned"},
           {{server, good, "--shared-unsigned"}, "leave out"},
           {{server, "--shared-secret-file", dir.write("short", "hush")}, "16 bytes"},
           {{server, good, "--shared-password-file", dir.write("empty", "\n")}, "is empty"},
           {{server, good, "--shared-expiry=0"}, "more than 0"},
           {{server, good, "--shared-ca-file=ca"}, "rediss://"},
           {{server, good, "--shared-key-file=key"}, "needs --shared-cert-file"},
           {{"--shared-cache=http://:hush@localhost", good}, "no known kind"},
           {{"--shared-cache=redis://user:hush", good}, "bad port"},
           {{"--shared-cache=redis://:hush%zz@localhost", good}, "bad % escape"},
           {{"--shared-cache=redis://:hush@localhost/first", good}, "bad database"},
           {{"--shared-secret=hush"}, "Not --shared-secret."},
           {{"--shared_cache", "redis://:hush@localhost"}, "Not --shared_cache."},
           {{"--shared-cache=unix://hush", good}, "bad path"}}) {
    Words command = {built("bin/kilnd"), "--idle-exit=0.001", "--socket",
                     dir.path("socket"), "--cache-dir",       dir.path("cache")};
    command.insert(command.end(), flags.begin(), flags.end());
    const Finished refused = run(command);
    EXPECT_EQ(refused.status, 2) << complaint;
    EXPECT_SAYS(refused.err, complaint);
    EXPECT_EQ(refused.err.find("hush"), std::string::npos) << refused.err;
  }
}

TEST(SharedFlags, UrlsAreReadAsRedisClientsReadThem) {
  const auto fields = [](std::string_view text) {
    const server::ServerUrl url = server::ServerUrl::parse(text);
    return concat(url.user, '|', url.password, '|', url.shown(), '|', url.database,
                  url.tls ? "|tls" : "");
  };
  EXPECT_EQ(fields("redis://cache"), "||cache:6379|0");
  EXPECT_EQ(fields("rediss://word@cache:1/"), "|word|cache:1|0|tls");
  EXPECT_EQ(fields("redis://me:a@b/c@[::1]:7/15"), "me|a@b/c|[::1]:7|15");
  EXPECT_EQ(fields("redis://[::1]"), "||[::1]:6379|0");
  EXPECT_EQ(fields("unix:///run/a@b%20c?db=2"), "||/run/a@b c|2");
}

}  // namespace
}  // namespace kiln::test
