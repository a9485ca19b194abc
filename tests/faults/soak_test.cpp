// Many clients and mixed requests, while workers and the daemon are killed at random. `./dev soak`
// runs it at full size.

#include <sys/resource.h>

#include <csignal>
#include <mutex>
#include <set>
#include <thread>

#include "base/text.hpp"
#include "proto/wire/endpoint.hpp"
#include "tests/support/chance.hpp"
#include "tests/support/requests.hpp"
#include "tests/support/wire.hpp"

namespace kiln::test {
namespace {

using namespace std::chrono_literals;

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

  // They ask until `asked` reaches `total`.
  std::vector<std::jthread> start_clients(unsigned total) {
    std::vector<std::jthread> threads;
    threads.reserve(clients);
    for (unsigned i = 0; i < clients; ++i)
      threads.emplace_back([this, total, seed = asked + i] { be_a_client(seed, total); });
    return threads;
  }

  struct Usage {
    long kibibytes;
    std::size_t descriptors;  // Besides those for workers, whose number follows the warm headers.
  };

  // What the daemon holds once it has served so many more requests, and their clients have left.
  Usage usage_after(unsigned count) {
    start_clients(asked + count).clear();
    EXPECT_TRUE(eventually([&] { return daemon.stats().connections == 1; }));
    const int pid = daemon.program().pid();
    const Usage usage{status_field(pid, "VmRSS"), open_descriptors(pid) - (2 * workers().size())};
    std::cout << "After " << asked << " requests: " << usage.kibibytes << " KiB, "
              << usage.descriptors << " descriptors\n";
    return usage;
  }

  // The daemon's fork servers and their forks. It has two sockets to each.
  [[nodiscard]] std::vector<int> workers() const {
    std::vector<int> all = children_of(daemon.program().pid());
    for (const int fork_server : std::vector(all)) {
      for (const int fork : children_of(fork_server)) all.push_back(fork);
    }
    return all;
  }

  void kill_a_worker(Chance& chance) {
    const std::vector<int> all = workers();
    if (!all.empty() && ::kill(chance.among(all), SIGKILL) == 0) ++workers_killed;
  }

  // Both caches are too small for all the kernels that are asked for, so they fill early on.
  Daemon daemon{{"--log-level=warn", "--jobs=2", "--memory-cache-size=800K", "--cache-size=3M"}};
  std::atomic<unsigned> asked = 0;
  std::set<std::string> crashed;  // The compiles for which a client was told of a killed worker.
  std::atomic<unsigned> new_kernels = 0;
  unsigned workers_killed = 0;

 private:
  void be_a_client(unsigned seed, unsigned total) {
    Chance chance(seed);
    const Client client = daemon.client();
    while (asked++ < total) {
      std::string compile;
      try {
        ask_anything(client, chance, compile);
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::worker_crashed) << error.what();
        const std::scoped_lock lock(mutex_);
        crashed.insert(compile);
      }
    }
  }

  // Sets `compile` to a name for the compile that the request needs.
  void ask_anything(const Client& client, Chance& chance, std::string& compile) {
    const unsigned size = 1 + chance.below(kernels);
    const unsigned lot = chance.below(10'000);
    if (lot < (is_long_run() ? 8U : 50U)) {
      const unsigned fresh = 400 + ++new_kernels;
      compile = concat("text ", fresh);
      expect_right(client.compile(text_request(sized(std::to_string(fresh)))), fresh);
    } else if (lot < 100) {
      const std::string frames =
          frame_of(0, proto::own_hello()) + frame_of(1, wire_request(sized("1")));
      if (Descriptor socket = proto::try_connect(daemon.socket()))
        Wire(std::move(socket)).send_bytes(frames.substr(0, chance.below(frames.size() + 1)));
    } else if (lot < 500) {
      EXPECT_FALSE(client.features("sm_80").features.empty());
      EXPECT_GT(client.stats().connections, 0);
    } else if (lot < 1000) {
      compile = "error";
      expect_an_error(client);
    } else if (lot < 2000) {
      compile = "library";
      expect_right(client.compile({.source = Source::library("saxpy"), .target = "sm_86"}), 0);
    } else if (lot < 4000) {
      compile = concat("file ", size);
      Request request = file_request(file_);
      request.defines = {concat("N=", size)};
      expect_right(client.compile(request), size + 200);
    } else {
      compile = concat("text ", size);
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
  std::vector<std::jthread> threads = start_clients(requests);
  Chance chance(clients);
  // In the short run one compile can last through every kill, and a client gives up at the fifth.
  const unsigned max_kills = is_long_run() ? 100 : 2;
  unsigned daemons_killed = 0;
  unsigned next_kill = requests / 50;
  while (asked < requests) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100 + chance.below(500)));
    kill_a_worker(chance);
    if (asked > next_kill && daemons_killed < max_kills) {
      daemon.kill();
      daemon.start();
      ++daemons_killed;
      next_kill = asked + requests / 50 + chance.below(requests / 25);
    }
  }
  threads.clear();
  EXPECT_GT(daemons_killed, 0);
  EXPECT_TRUE(eventually([&] { return daemon.stats().connections == 1; }));
  EXPECT_EQ(daemon.kiln({"cache", "verify"}).status, 0);

  std::cout << requests << " requests of " << clients << " clients in "
            << (Clock::now() - start) / 1s << " s, " << new_kernels
            << " for a new kernel. Killed: " << daemons_killed << " daemons, " << workers_killed
            << " workers, which failed " << crashed.size() << " compiles.\n";
  EXPECT_LE(crashed.size(), workers_killed);
}

// The first round fills the caches and the allocator's pools.
TEST_F(Soak, MemoryAndDescriptorsStayFlat) {
  const Usage filled = usage_after(requests);
  const Usage later = usage_after(requests);
  EXPECT_LT(later.kibibytes, filled.kibibytes * 11 / 10);
  EXPECT_LT(later.descriptors, filled.descriptors + 5);
  EXPECT_TRUE(crashed.empty());
}

}  // namespace
}  // namespace kiln::test
