#include "server/worker/program.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "proto/text.hpp"
#include "server/installation.hpp"

namespace kiln::server {

WorkerProgram::WorkerProgram(std::vector<std::string> arguments, int input) {
  auto [ours, theirs] = proto::socket_pair(SOCK_STREAM);
  output_ = std::move(ours);
  arguments.insert(arguments.begin(), installation().worker);
  process_.emplace(arguments, proto::StandardStreams{
                                  .input = input, .output = theirs.get(), .error = STDERR_FILENO});
}

std::string WorkerProgram::answer() {
  // A first cuInit on a machine with many idle GPUs can take tens of seconds.
  constexpr std::chrono::seconds patience(60);
  auto bytes = proto::read_until_closed(output_.get(), proto::Clock::now() + patience);
  if (!bytes) {
    throw Error(ErrorCode::internal,
                proto::concat("kiln-worker did not answer in ", patience.count(), " s"));
  }
  if (bytes->empty() && process_) {
    throw Error(ErrorCode::worker_crashed, "kiln-worker " + proto::describe_exit(process_->wait()));
  }
  return std::move(*bytes);
}

}  // namespace kiln::server
