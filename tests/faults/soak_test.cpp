// Many clients and mixed requests, while workers and the daemon are killed at random. `./dev soak`
// runs it at full size.

#include <sys/resource.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "proto/text.hpp"
#include "proto/wire/endpoint.hpp"
#include "tests/support/chance.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/wire.hpp"

namespace kiln::test {
namespace {

using namespace std::chrono_literals;
using proto::Clock;

class Soak : public ::testing::Test {
 protected:
  const unsigned clients = is_long_run() ? 1000 : 20;
  const unsigned requests = is_long_run() ? 1'000'000 : 4000;
  const unsigned kernels = is_long_run() ? 100 : 10;

  Soak() {
    rlimit files{};
    ::getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
    dir_.write("size.h", "#define SIZE (N + 200)\n");
  }

  void be_a_client(unsigned number) {
    Chance chance(number);
    const Client client = daemon.client();
    while (asked++ < requests) {
      try {
        ask_anything(client, chance);
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::worker_crashed) << error.what();
        ++crashes;
      }
    }
  }

  // Some process among the daemon's zygotes and their forks.
  void kill_a_worker(Chance& chance) {
    std::vector<int> workers = children_of(daemon.program().pid());
    for (const int zygote : std::vector(workers)) {
      for (const int fork : children_of(zygote)) workers.push_back(fork);
    }
    if (!workers.empty() && ::kill(chance.among(workers), SIGKILL) == 0) ++workers_killed;
  }

  // Both caches are too small for all the kernels that are asked for, so they fill early on.
  Daemon daemon{{"--log-level=warn", "--memory-cache-size=800K", "--cache-size=3M"}};
  std::atomic<unsigned> asked = 0;
  std::atomic<unsigned> crashes = 0;
  std::atomic<unsigned> new_kernels = 0;
  unsigned workers_killed = 0;

 private:
  void ask_anything(const Client& client, Chance& chance) {
    const unsigned size = 1 + chance.below(kernels);
    const unsigned lot = chance.below(10'000);
    if (lot < (is_long_run() ? 8U : 50U)) {
      const unsigned fresh = 400 + ++new_kernels;
      expect_right(client.compile(text_request(sized(std::to_string(fresh)))), fresh);
    } else if (lot < 100) {
      const std::string frames =
          frame_of(0, proto::Hello()) + frame_of(1, wire_request(sized("1")));
      if (proto::Descriptor socket = proto::try_connect(daemon.socket()))
        Wire(std::move(socket)).send_bytes(frames.substr(0, chance.below(frames.size() + 1)));
    } else if (lot < 500) {
      EXPECT_FALSE(client.features("sm_80").features.empty());
      EXPECT_GT(client.stats().connections, 0);
    } else if (lot < 1000) {
      expect_an_error(client);
    } else if (lot < 2000) {
      expect_right(client.compile({.source = Source::library("saxpy"), .target = "sm_86"}), 0);
    } else if (lot < 4000) {
      Request request = file_request(file_);
      request.defines = {proto::concat("N=", size)};
      expect_right(client.compile(request), size + 200);
    } else {
      expect_right(client.compile(text_request(sized(std::to_string(size)))), size);
    }
  }

  static void expect_an_error(const Client& client) {
    try {
      std::ignore = client.compile(text_request(storing("misspelt")));
      ADD_FAILURE() << "A wrong source compiled";
    } catch (const Error& error) {
      if (error.code() != ErrorCode::compile_failed) throw;
    }
  }

  // The size shows that it is the kernel asked for, and every later answer must have its bytes.
  void expect_right(const Artifact& artifact, unsigned size) {
    if (size > 0) {
      EXPECT_EQ(size_in(artifact), size);
    }
    const std::scoped_lock lock(mutex_);
    EXPECT_TRUE(code_.try_emplace(size, artifact.code()).first->second == artifact.code()) << size;
  }

  TempDir dir_;
  std::string file_ = dir_.write("k.cu", "#include \"size.h\"\n" + sized("SIZE"));
  std::mutex mutex_;
  std::map<unsigned, std::string> code_;
};

TEST_F(Soak, NoCubinIsWrongAndNoCallHangs) {
  const auto start = Clock::now();
  std::vector<std::jthread> threads;
  threads.reserve(clients);
  for (unsigned i = 0; i < clients; ++i) threads.emplace_back([this, i] { be_a_client(i); });

  // The daemon is killed in the first fifth only. A connection's slots take some 400 requests to
  // fill, and the samples after that would show it growing.
  Chance chance(clients);
  // In the short run one compile can last through every kill, and a client gives up at the fifth.
  const unsigned most_kills = is_long_run() ? 100 : 2;
  unsigned daemons_killed = 0;
  unsigned next_kill = requests / 50;
  std::vector<std::pair<long, std::size_t>> samples;
  while (asked < requests) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100 + chance.below(500)));
    kill_a_worker(chance);
    if (asked > next_kill && daemons_killed < most_kills &&
        (daemons_killed == 0 || asked < requests / 5)) {
      daemon.kill();
      daemon.start();
      ++daemons_killed;
      next_kill = asked + requests / 50 + chance.below(requests / 25);
    } else if (asked > requests / 10 * (6 + samples.size()) && asked < requests) {
      const int pid = daemon.program().pid();
      samples.emplace_back(status_field(pid, "VmRSS"), open_descriptors(pid));
    }
  }
  threads.clear();
  EXPECT_GT(daemons_killed, 0);
  EXPECT_TRUE(eventually([&] { return daemon.stats().connections == 1; }));
  EXPECT_EQ(daemon.kiln({"cache", "verify"}).status, 0);

  std::cout << requests << " requests of " << clients << " clients in "
            << (Clock::now() - start) / 1s << " s, " << new_kernels
            << " for a new kernel. Killed: " << daemons_killed << " daemons, " << workers_killed
            << " workers. " << crashes << " requests reported a killed worker.\n";
  for (unsigned tenth = 6; const auto& [kibibytes, descriptors] : samples)
    std::cout << "After " << tenth++ << "0%: " << kibibytes << " KiB, " << descriptors
              << " descriptors\n";
  if (!is_long_run()) return;
  ASSERT_GE(samples.size(), 3);
  EXPECT_LT(samples.back().first, samples.front().first * 11 / 10);
  EXPECT_LT(samples.back().second, samples.front().second + 50);
}

}  // namespace
}  // namespace kiln::test
