#pragma once

#include "server/daemon/metrics/request_counters.hpp"
#include "server/daemon/store/record/recorder.hpp"
#include "server/daemon/store/store.hpp"
#include "server/daemon/toolchain/program_builds.hpp"

namespace kiln::server {

/// Answers programs' own calls of NVRTC, which `kiln run` brings. Its arguments must outlive it.
class CallService {
 public:
  CallService(asio::io_context& io, Toolchains& toolchains, Store& store,
              std::optional<Recorder>& recorder, RequestCounters& counters)
      : io_(io), builds_(toolchains), store_(store), recorder_(recorder), counters_(counters) {}

  Async<proto::CompileReply> serve(const proto::CompileRequest& request, const Caller& caller);

 private:
  Async<Found> fetch(const Job& job, const ToolchainPtr& toolchain, const Caller& caller,
                     bool warming);
  Async<> give_up_when_queued(Digest key, Deadline deadline, std::stop_source waiting);
  Async<> record(const proto::CompileRequest& request, const Job& job, const Caller& caller);

  asio::io_context& io_;
  ProgramBuilds builds_;
  Store& store_;
  std::optional<Recorder>& recorder_;
  RequestCounters& counters_;
};

}  // namespace kiln::server
