// Kiln on file systems and kernels that differ from this one's.

#include <gtest/gtest.h>

#include "base/file.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/workers.hpp"

namespace kiln::test {
namespace {

Words on_system(const std::string& kind) {
  return {"LD_PRELOAD=" + built("tests/faults/libother_systems.so"), "OTHER_SYSTEM=" + kind};
}

TEST(OtherSystems, WithNoFlockTheCacheIsKeptAndCounted) {
  Daemon daemon({}, on_system("cray"));
  const Request request = text_request(sized("1"));
  std::ignore = daemon.client().compile(request);
  daemon.restart();
  EXPECT_EQ(daemon.client().compile(request).origin(), Origin::disk);
  EXPECT_GT(daemon.stats().cache_bytes, 0);
}

TEST(OtherSystems, OnNfsAnEditIsSeenThoughItsAttributesAreCached) {
  const TempDir dir;
  dir.write("nfs/k.cu", "#include \"n.h\"\n" + sized("N"));
  const Daemon daemon({"--library", dir.path("nfs")}, on_system("nfs"));
  for (const unsigned size : {1U, 2U, 3U}) {
    const std::string header = dir.write("nfs/n.h", "#define N " + std::to_string(size) + '\n');
    // A file that has just changed is read again in any case.
    ASSERT_TRUE(eventually([&] { return stamp_of(header)->is_settled(); }));
    EXPECT_EQ(
        size_in(daemon.client().compile({.source = Source::library("k"), .target = "sm_90a"})),
        size);
  }
}

TEST(OtherSystems, WhereEveryPeerSeemsTheOwnerNoGuestIsServed) {
  const Daemon alone({}, on_system("gvisor"));
  EXPECT_EQ(run(alone.command({"compile", "saxpy", "--target=sm_80"}), on_system("gvisor")).status,
            0);

  const TempDir dir;
  const Program host({built("bin/kilnd"), "--socket", dir.path("socket"), "--cache-dir",
                      dir.path("cache"), "--allow-user=7100", "--allow-unconfined"},
                     on_system("gvisor"));
  EXPECT_ERROR(Client({.socket = dir.path("socket")}).stats(), permission_denied, "gVisor");
}

TEST(OtherSystems, HugePagesAreUsedOnlyIfTheyAreSmall) {
  if (status_field(::getpid(), "THP_enabled") != 1) GTEST_SKIP() << "Huge pages are off here.";
  const TempDir dir;
  for (const auto& [bytes, are_used] : {std::pair("2097152\n", 1), std::pair("536870912\n", 0)}) {
    Words environment = on_system("arm");
    environment.push_back("HUGE_PAGE_SIZE_FILE=" + dir.write("size", bytes));
    const Daemon daemon({}, environment);
    EXPECT_EQ(status_field(Workers::of(daemon).next_fork, "THP_enabled"), are_used);
    EXPECT_EQ(size_in(daemon.client().compile(text_request(sized("1")))), 1);
  }
}

}  // namespace
}  // namespace kiln::test
