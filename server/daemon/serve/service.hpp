#pragma once

#include "proto/values/limits.hpp"
#include "server/daemon/metrics/request_counters.hpp"
#include "server/daemon/resolve/resolver.hpp"
#include "server/daemon/serve/archives.hpp"
#include "server/daemon/serve/call_service.hpp"
#include "server/daemon/serve/lookup.hpp"
#include "server/daemon/serve/remembered_sources.hpp"
#include "server/daemon/serve/targets.hpp"
#include "server/daemon/serve/tune_service.hpp"
#include "server/daemon/store/store.hpp"

namespace kiln::server {

/// Answers requests. It knows nothing of sockets.
class Service {
 public:
  /// Blocks while the toolchains are identified. Its arguments must outlive it.
  /// `add_connections` fills in the counters of connections.
  Service(asio::io_context& io, const Settings& settings, Archives& archives,
          std::function<void(Stats&)> add_connections);

  /// Never throws: a failure is an answer too.
  Async<proto::Body> answer(proto::Body request, Caller caller);

  Async<Stats> stats(const Caller& caller);

  /// Empty if there is anything that it could serve code from.
  [[nodiscard]] std::string why_not_ready();

 private:
  struct Call;

  Async<proto::CompileReply> serve(const proto::CompileRequest& request, const Caller& caller);
  Async<std::optional<proto::CompileReply>> serve_target(Call& call, const Choice& choice);
  std::optional<Resolved> resolve(const Call& call, const Choice& choice);
  Async<proto::CompileReply> reply_with(const Call& call, const Choice& choice,
                                        const Resolved& resolved, Answer answer);
  Async<> record(const Call& call, const Resolved& resolved, const CachedArtifact* answer);
  Async<proto::DoctorReply> doctor(const proto::DoctorRequest& request, const Caller& caller);

  asio::io_context& io_;
  const Settings& settings_;
  std::function<void(Stats&)> add_connections_;
  const Bundles& bundles_;
  std::optional<Recorder>& recorder_;
  Toolchains toolchains_;
  Resolver resolver_;
  RememberedSources remembered_{proto::limits::source_bytes};
  RequestCounters counters_;
  Store store_;  // After all that its threads use.
  TargetChooser targets_;
  CallService calls_;
  TuneService tuners_{io_, resolver_, store_.decisions()};
};

}  // namespace kiln::server
