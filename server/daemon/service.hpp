#pragma once

#include <sys/types.h>

#include <stop_token>
#include <unordered_map>

#include "proto/wire/messages.hpp"
#include "server/cache/disk_tier.hpp"
#include "server/cache/memory_tier.hpp"
#include "server/compile/compiler.hpp"
#include "server/daemon/async.hpp"
#include "server/daemon/detection.hpp"
#include "server/daemon/settings.hpp"
#include "server/resolve/resolver.hpp"
#include "server/target/choice.hpp"

namespace kiln::server {

/// Who sent a request.
struct Caller {
  uid_t user = 0;
  bool owns_daemon = false;  ///< The daemon's own user, or root.
  std::stop_token gone;      ///< Requested when the answer is no longer wanted.
};

/// Answers requests. It knows nothing of sockets.
class Service {
 public:
  /// Blocks while the toolchains are identified. `settings` must outlive it.
  Service(asio::io_context& io, const Settings& settings);

  /// Never throws: a failure is an answer too.
  Async<proto::Body> answer(proto::Body request, Caller caller);

 private:
  struct Found {
    ArtifactPtr artifact;
    Origin origin = Origin::compiled;
    bool worth_keeping = true;
  };

  /// One look-up on disk and, on a miss, one compile, shared by all who want its key meanwhile.
  struct Flight {
    explicit Flight(asio::io_context& io) : found(io) {}

    Eventual<Found> found;
    std::stop_source unwanted;
    int waiters = 0;
  };

  Async<proto::CompileReply> serve(const proto::CompileRequest& request, const Caller& caller);
  Async<proto::CompileReply> serve_once(const proto::CompileRequest& request, const Caller& caller);
  Async<Choice> choose_target(proto::TargetRequest request);
  Async<Digest> key_of(const Job& job, const Toolchain& toolchain);
  Async<Found> fetch(const Digest& key, const Job& job, const ToolchainPtr& toolchain,
                     const Caller& caller);
  Async<> fly(std::shared_ptr<Flight> flight, Digest key, Job job, ToolchainPtr toolchain,
              uid_t user);
  Found compile(const Digest& key, const Job& job, const ToolchainPtr& toolchain, uid_t user,
                const std::stop_token& stop);
  void land(const Digest& key, const Flight& flight);

  Async<TargetFeatures> features(const proto::FeaturesRequest& request);
  Async<proto::DoctorReply> doctor(const proto::DoctorRequest& request);
  Async<Stats> stats();

  asio::io_context& io_;
  const Settings& settings_;
  std::chrono::milliseconds compile_time_;
  Detection detection_;
  Toolchains toolchains_;
  Resolver resolver_;
  MemoryTier memory_;
  DiskTier disk_;
  std::unordered_map<Digest, std::shared_ptr<Flight>, DigestHash> flights_;
  std::uint64_t hits_ = 0;
  std::uint64_t errors_ = 0;
  std::atomic<std::uint64_t> compiles_ = 0;
  std::atomic<std::uint64_t> warm_compiles_ = 0;
  Compiler compiler_;
  WorkQueue files_{4};  // Apart from the compiler's slots, so that no hit waits behind a compile.
};

}  // namespace kiln::server
