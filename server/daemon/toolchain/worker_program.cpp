#include "server/daemon/toolchain/worker_program.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "base/text.hpp"
#include "server/daemon/process/installation.hpp"

namespace kiln::server {

WorkerProgram::WorkerProgram(std::vector<std::string> arguments, int input) {
  auto [ours, theirs] = socket_pair(SOCK_STREAM);
  output_ = std::move(ours);
  arguments.insert(arguments.begin(), installation().worker);
  // NVRTC frees small blocks by the thousand, which malloc then need not merge and split again.
  const std::vector<std::string> settings = {"GLIBC_TUNABLES=glibc.malloc.tcache_count=65535"};
  process_.emplace(arguments,
                   StandardStreams{.input = input, .output = theirs.get(), .error = STDERR_FILENO},
                   settings);
}

std::string WorkerProgram::answer() {
  // A first cuInit on a machine with many idle GPUs can take tens of seconds.
  constexpr std::chrono::seconds timeout(60);
  auto bytes = read_until_closed(output_.get(), Clock::now() + timeout);
  if (!bytes) {
    throw Error(ErrorCode::internal,
                concat("kiln-worker did not answer in ", timeout.count(), " s"));
  }
  if (bytes->empty() && process_) {
    throw Error(ErrorCode::worker_crashed, "kiln-worker " + describe_exit(process_->wait()));
  }
  return std::move(*bytes);
}

}  // namespace kiln::server
