// Whatever happens to the disk or the daemon costs a recompile, and never gives a wrong cubin.

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <climits>
#include <filesystem>
#include <future>
#include <thread>

#include "base/file.hpp"
#include "base/text.hpp"
#include "server/daemon/key/hasher.hpp"
#include "tests/faults/file_faults.hpp"
#include "tests/support/chance.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/wire.hpp"

namespace kiln::test {
namespace {

namespace fs = std::filesystem;

const Words from_disk = {"--memory-cache-size=0"};

Request request_of(unsigned size) {
  return text_request(sized(std::to_string(size)));
}

std::string entry_of(const Daemon& daemon, const Artifact& artifact) {
  return concat(daemon.cache_dir(), "/entries/", artifact.key().substr(0, 2), "/", artifact.key());
}

void expect_a_sound_cache(const Daemon& daemon) {
  EXPECT_SAYS(daemon.kiln({"cache", "verify"}).out, ": 0 damaged");
}

TEST(Storage, AnEntryThatIsCutAtAnyLengthOrChangedInAnyByteIsAMiss) {
  const Daemon daemon(from_disk);
  const Artifact good = daemon.client().compile(request_of(7));
  const std::string path = entry_of(daemon, good);
  const std::string whole = read_text(path);

  // Thousands of compiles would take minutes, so a daemon that cannot compile judges each.
  const Daemon judge({"--memory-cache-size=0", "--no-compile", "--log-level=error", "--cache-dir",
                      daemon.cache_dir()});
  const Client client = judge.client();
  ASSERT_EQ(client.compile(request_of(7)).origin(), Origin::disk);
  for (std::size_t at = 0; at < whole.size() && !HasFailure(); ++at) {
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ (1 << (at % 8)));
    for (const std::string& damaged : {whole.substr(0, at), changed}) {
      write_file(path, damaged);
      EXPECT_ERROR(client.compile(request_of(7)), not_found, "no code") << at;
      if (at % 1000 != 0) continue;
      const Artifact again = daemon.client().compile(request_of(7));
      EXPECT_EQ(again.origin(), Origin::compiled);
      EXPECT_EQ(again.code(), good.code());
    }
  }
}

TEST(Storage, WhatIsNotThisKeysEntryOfThisVersionAndUserIsAMiss) {
  const Daemon daemon(from_disk);
  const Client client = daemon.client();
  const std::string path = entry_of(daemon, client.compile(request_of(7)));
  const auto expect_a_recompile = [&](const char* after) {
    const Artifact again = client.compile(request_of(7));
    EXPECT_EQ(again.origin(), Origin::compiled) << after;
    EXPECT_EQ(size_in(again), 7) << after;
    EXPECT_EQ(client.compile(request_of(7)).origin(), Origin::disk) << after;
  };

  fs::rename(entry_of(daemon, client.compile(request_of(8))), path);
  expect_a_recompile("another key's");

  std::string later = read_text(path);
  later.resize(later.size() - sizeof(server::Digest));
  later[4] = 2;
  write_file(path, concat(later, server::as_text(server::sha256(later))));
  expect_a_sound_cache(daemon);
  expect_a_recompile("a later version");

  fs::remove(path);
  ASSERT_EQ(::mkfifo(path.c_str(), 0600), 0);
  expect_a_recompile("a FIFO");

  fs::remove_all(daemon.cache_dir());
  expect_a_recompile("no folder");

  if (::chown(path.c_str(), 7100, 7100) != 0) GTEST_SKIP() << "Only root can give a file away.";
  expect_a_recompile("another user's");
}

TEST(Storage, WithNoHomeOrNoUsableFolderKernelsAreStillServed) {
  const TempDir dir;
  const std::string in_the_way = dir.write("file", "") + "/folder";
  for (const Words& environment : {Words{"KILN_CACHE_DIR=", "HOME=", "XDG_CACHE_HOME="},
                                   Words{"KILN_CACHE_DIR=" + in_the_way, "TMPDIR=" + in_the_way}}) {
    const Daemon daemon({}, environment);
    EXPECT_EQ(size_in(daemon.client().compile(request_of(3))), 3);
    EXPECT_EQ(daemon.client().compile(request_of(3)).origin(), Origin::memory);
    EXPECT_EQ(daemon.stats().cache_bytes, 0);
  }
}

TEST(Storage, TwoDaemonsKeepOneFolderInBoundsAndEvictionHarmsNoReader) {
  constexpr std::uintmax_t limit = std::uintmax_t{24} * 1024;
  const Words flags = {"--memory-cache-size=0", concat("--cache-size=", limit)};
  const Daemon one(flags);
  const Daemon other(flags, {"KILN_CACHE_DIR=" + one.cache_dir()});

  std::atomic<unsigned> written = 1;
  const auto write = [&](const Daemon* daemon) {
    for (unsigned size = 0; (size = ++written) < 30;)
      EXPECT_EQ(size_in(daemon->client().compile(request_of(size))), size);
  };
  const auto read = [&](const Daemon* daemon) {
    const Client client = daemon->client();
    for (unsigned size = 0; (size = written) < 30;) {
      size -= std::min(size - 1, 4U);  // The next to be evicted.
      EXPECT_EQ(size_in(client.compile(request_of(size))), size);
      EXPECT_LE(client.stats().cache_bytes, limit);
    }
  };
  {
    const std::array threads = {std::jthread(write, &one), std::jthread(write, &other),
                                std::jthread(read, &one), std::jthread(read, &other)};
  }

  std::uintmax_t bytes = 0;
  for (const char* shelf : {"/entries", "/known"}) {
    for (const auto& file : fs::recursive_directory_iterator(one.cache_dir() + shelf))
      bytes += file.is_regular_file() ? file.file_size() : 0;
  }
  EXPECT_EQ(bytes, one.stats().cache_bytes);
  EXPECT_LE(bytes, limit);
  EXPECT_GT(bytes, limit / 2);
  expect_a_sound_cache(other);
}

// A daemon whose cache is always full, so that a store evicts too.
class FileFaults : public ::testing::Test {
 protected:
  FileFaults() {
    const Descriptor file(::open(plan_path_.c_str(), O_RDWR | O_CLOEXEC));
    plan = static_cast<FaultPlan*>(
        ::mmap(nullptr, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0));
  }
  void TearDown() override { ::munmap(plan, sizeof *plan); }

  void fail(int first, int last, int error) const {
    plan->last = 0;
    plan->seen = 0;
    plan->first = first;
    plan->error = error;
    plan->last = last;
  }
  [[nodiscard]] bool has_failed() const { return plan->seen >= plan->first; }

  void expect_a_new_kernel() {
    ++size;
    for (int i = 0; i < 2; ++i) EXPECT_EQ(size_in(daemon.client().compile(request_of(size))), size);
  }

  // Fails operation 1, 2 and so on of `action`, once and then for good, until it has no more.
  int fail_each(const std::function<void()>& action, int step) {
    constexpr std::array errors = {ENOSPC, EIO, EROFS, EACCES, ENOENT};
    for (int first = 1;; first += step) {
      for (const int last : {first, INT_MAX}) {
        for (unsigned i = 0; i < (is_long_run() ? errors.size() : 1); ++i) {
          const int error = errors.at((size + i) % errors.size());
          SCOPED_TRACE(concat("operations ", first, " to ", last, " fail with ", error));
          fail(first, last, error);
          action();
          if (!has_failed() || HasFailure()) return first - 1;
        }
      }
    }
  }

  void expect_nothing_left_after_a_restart() {
    fail(0, 0, 0);
    daemon.kill();
    ASSERT_TRUE(
        eventually([&] { return processes_with("KILN_SOCKET=" + daemon.socket()).empty(); }));
    daemon.start();
    EXPECT_TRUE(eventually([&] { return fs::is_empty(daemon.temp_dir()); }));
    for (const fs::directory_entry& entry : fs::directory_iterator(daemon.cache_dir()))
      EXPECT_SAYS("entries known leases ledger toolchains", entry.path().filename().native());
    expect_a_sound_cache(daemon);
  }

 private:
  TempDir dir_;
  std::string plan_path_ = dir_.write("plan", std::string(sizeof(FaultPlan), 0));

 protected:
  FaultPlan* plan = nullptr;
  unsigned size = 0;
  Daemon daemon{
      {"--memory-cache-size=0", "--cache-size=12K"},
      {"LD_PRELOAD=" + built("tests/faults/libfile_faults.so"), "FILE_FAULTS=" + plan_path_}};
};

TEST_F(FileFaults, AnyOperationOfARequestCanFailOnceOrForGood) {
  const int operations = fail_each([&] { expect_a_new_kernel(); }, 1);
  EXPECT_GT(operations, 30);
  std::cout << operations << " operations of a request were failed in turn\n";
  expect_nothing_left_after_a_restart();
  EXPECT_EQ(daemon.client().compile(request_of(size)).origin(), Origin::disk);
}

TEST_F(FileFaults, AnyOperationOfAStartCanFailOnceOrForGood) {
  const auto restart = [&] {
    daemon.kill();
    daemon.start();
    if (has_failed()) expect_a_new_kernel();
  };
  const int operations = fail_each(restart, is_long_run() ? 1 : 4);
  EXPECT_GT(operations, 10);
  std::cout << operations << " operations of a start were failed in turn\n";
}

TEST_F(FileFaults, AKillAtAnyMomentLeavesASoundCacheAndNothingElse) {
  const int kills = is_long_run() ? 200 : 12;
  Chance chance;
  for (int kill = 0; kill < kills && !HasFailure(); ++kill) {
    // A random time seldom falls between two writes, so every other kill is at a random operation.
    const bool at_an_operation = kill % 2 == 0;
    const int operation = 1 + static_cast<int>(chance.below(150));
    if (at_an_operation) fail(operation, operation, 0);
    Wire wire(daemon);
    wire.send(0, proto::own_hello());
    for (unsigned id = 1; id <= 12; ++id) {
      const std::string headers =
          kill % 4 == 1 ? "#include <cooperative_groups.h>\n" : "";  // To leave a snapshot.
      wire.send(id, wire_request(headers + sized(std::to_string(size + id))));
    }
    if (!at_an_operation) {
      std::this_thread::sleep_for(std::chrono::microseconds(chance.below(300'000)));
      daemon.kill();
    }
    while (const auto message = wire.receive()) {
      if (message->id > 0) {
        EXPECT_EQ(size_in(std::get<proto::CompileReply>(message->body)), size + message->id);
      }
    }
    size += 12;
    expect_nothing_left_after_a_restart();
  }
  std::cout << kills << " kills left nothing behind\n";
}

}  // namespace
}  // namespace kiln::test
