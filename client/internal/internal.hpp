#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <kiln/client.hpp>

#include "proto/gather/gatherer_pool.hpp"
#include "proto/wire/messages.hpp"

/// All that the `kiln` command needs of the library beyond its public headers.
namespace kiln::client {

class CompileCall;

namespace internal {

/// See Source::file_or_library.
bool names_a_file(std::string_view what);

std::string socket_of(const ClientOptions& options);

/// One request, as a Client makes them: it is sent again if the daemon is replaced meanwhile.
proto::Body ask(const ClientOptions& options, const proto::Body& request);

/// One connection, to one daemon.
class Session {
 public:
  /// Finds or starts a daemon, as a Client does. Throws Error.
  static Session open(const ClientOptions& options);

  /// To the daemon that is there now, whatever it serves. It has only the connect timeout to
  /// answer.
  static Session join(const ClientOptions& options);

  [[nodiscard]] const proto::Welcome& welcome() const;

  /// Throws Error if no reply comes.
  proto::Body ask(proto::Body request);

  /// False if the daemon still holds the connection at the timeout.
  bool wait_until_closed();

 private:
  struct State;
  explicit Session(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// A compile whose messages the caller can see and change.
class PendingCompile {
 public:
  /// Gathers the source's files, for a caller with no GPU. Throws Error.
  PendingCompile(const Request& request, proto::GathererPool& gatherers);

  /// For a request whose files have been gathered already, as one from a recording.
  explicit PendingCompile(proto::CompileRequest message);

  [[nodiscard]] proto::CompileRequest message() const;

  /// The artifact, or nothing if `message` must be sent again. Throws Error if the request failed.
  std::optional<Artifact> accept(proto::Body body);

 private:
  std::shared_ptr<CompileCall> call_;
};

/// Puts the requests numbered up to `count` to the daemon side by side. `take` gets each reply, and
/// returns false to have that request made and sent again. The timeout starts anew at each reply.
void ask_all(const ClientOptions& options, std::size_t count,
             std::function<proto::Body(std::size_t)> make,
             std::function<bool(std::size_t, proto::Body)> take);

/// As 13000 for CUDA 13.0. Throws Error if there is no driver.
int driver_version();

/// Initialises CUDA. Empty if the driver shows this process no GPU. Throws Error.
std::vector<proto::Device> visible_gpus();

/// Runs `work` in the primary context of the GPU with that number. Throws Error.
void on_gpu(int ordinal, const std::function<void()>& work);

}  // namespace internal
}  // namespace kiln::client
