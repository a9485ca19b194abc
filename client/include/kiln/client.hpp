#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <kiln/artifact.hpp>
#include <kiln/kernel.hpp>
#include <kiln/module.hpp>
#include <kiln/pending.hpp>
#include <kiln/request.hpp>
#include <kiln/tuner.hpp>

namespace kiln {

/// What is left unset comes from the environment variable named beside it.
struct ClientOptions {
  /// KILN_SOCKET. On a socket that is named, the client waits for a daemon and never starts one.
  std::string socket = {};

  /// KILN_LIBRARY. Folders of kernels that the daemon must serve.
  std::vector<std::string> libraries = {};

  /// KILN_AUTOSTART; true by default. Whether to start a daemon on the default socket.
  std::optional<bool> autostart = {};

  /// KILN_TIMEOUT, in seconds; 600 by default. For each call, from start to end.
  std::optional<std::chrono::milliseconds> timeout = {};

  /// KILN_CONNECT_TIMEOUT, in seconds; 10 by default. How long to wait for a daemon to appear.
  std::optional<std::chrono::milliseconds> connect_timeout = {};

  /// KILN_DAEMON_USER, a name or a number. The daemon hands out code to run, so only one of this
  /// process's user or of root is trusted, and one of the user named here.
  std::string daemon_user = {};

  /// Called about every 50 ms on a thread whose call waits for a reply or a socket. Whatever it
  /// throws ends that call, as a timeout would, and reaches the caller.
  std::function<void()> while_waiting = {};
};

/// The way to the daemon. Threads can share one, and do not wait for each other's calls. It
/// reconnects after the daemon restarts, and in a child after `fork`. Every failure is an Error.
class KILN_API Client {
 public:
  /// Connects, starting a daemon if the options allow. It does not initialise CUDA. A daemon's
  /// refusal may come only with the first call.
  Client();
  explicit Client(const ClientOptions& options);
  Client(Client&& other) noexcept;
  Client& operator=(Client&& other) noexcept;
  ~Client();

  /// A kernel built for the current device and loaded in the current context, as by Module. Equal
  /// requests share one module for each context, which this client keeps if it has state or has
  /// given out a CUfunction. Of the other modules that no Kernel holds, it keeps the latest 256.
  [[nodiscard]] Kernel kernel(std::string name) const;

  /// With no `expression`, the source's only kernel.
  [[nodiscard]] Kernel kernel(const Source& source, std::string expression = {}) const;

  /// The request must yield one kernel.
  [[nodiscard]] Kernel kernel(const Request& request) const;

  /// One kernel for each request, compiled in parallel. All are seen through before the first
  /// failure is thrown, and the shortest timeout holds for the call.
  [[nodiscard]] std::vector<Kernel> kernel_all(const std::vector<Request>& requests) const;

  /// As `kernel`, but it returns once the request has been sent. Its timeout runs from now.
  [[nodiscard]] Pending start(const Request& request) const;

  /// A kernel that is tuned over `space` for each new problem. With no space, a library kernel has
  /// its manifest's. This only checks the space, and the tuner may outlive this client.
  [[nodiscard]] Tuner autotune(const Request& request, const Space& space = {},
                               const TuneOptions& options = {}) const;

  /// A new module on every call, whose variables are its own.
  [[nodiscard]] Module load(const Request& request) const;

  /// Code and facts. These need no GPU if the request names a target, and never initialise CUDA.
  [[nodiscard]] Artifact compile(const Request& request) const;
  [[nodiscard]] std::vector<Artifact> compile_all(const std::vector<Request>& requests) const;

  /// Has the daemon start on `requests`, and returns without waiting for them, so that they compile
  /// during the caller's own start-up. Errors in them are left for the later call that asks. It
  /// never initialises CUDA. The compiles may be cancelled when this client ends.
  void prefetch(const std::vector<Request>& requests) const;

  [[nodiscard]] Listing list() const;

  /// `target` and `without` are as in a Request.
  [[nodiscard]] TargetFeatures features(std::string target = {},
                                        std::vector<std::string> without = {}) const;

  [[nodiscard]] Stats stats() const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

}  // namespace kiln
