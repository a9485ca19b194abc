#pragma once

#include "server/daemon/archives.hpp"
#include "server/daemon/detection.hpp"
#include "server/daemon/roster.hpp"
#include "server/daemon/supplier.hpp"
#include "server/metrics/tally.hpp"
#include "server/resolve/resolver.hpp"
#include "server/target/choice.hpp"

namespace kiln::server {

/// Answers requests. It knows nothing of sockets.
class Service {
 public:
  /// Blocks while the toolchains are identified. Its arguments must outlive it.
  Service(asio::io_context& io, const Settings& settings, Archives& archives, const Roster& roster);

  /// Never throws: a failure is an answer too.
  Async<proto::Body> answer(proto::Body request, Caller caller);

  Async<Stats> stats(const Caller& caller);

  /// Empty if there is anything that it could serve code from.
  [[nodiscard]] std::string why_not_ready();

 private:
  /// What a request may be answered with, best first.
  struct Choices {
    proto::TargetRequest asked;  ///< With the device filled in.
    std::vector<Choice> list;
    std::string why_no_compile;  ///< Empty if the one choice can be compiled.
  };

  Async<proto::CompileReply> serve(const proto::CompileRequest& request, const Caller& caller);
  Async<proto::CompileReply> serve_once(const proto::CompileRequest& request, const Caller& caller);
  Async<Choices> choose_targets(proto::TargetRequest request, std::string without_gpu,
                                const Caller& caller);
  std::optional<Resolved> resolve(const proto::CompileRequest& request, const Choices& choices,
                                  const Choice& choice);
  Async<Found> look_up(const proto::CompileRequest& request, const proto::TargetRequest& asked,
                       const Choice& choice, const Resolved& resolved, const Caller& caller);
  Async<> record(const proto::CompileRequest& request, const proto::TargetRequest& asked,
                 const Resolved& resolved, const CachedArtifact* answer, const Caller& caller);
  void count(const Found& found, proto::Clock::time_point start);
  static proto::CompileReply make_reply(const Found& found, const Choice& choice,
                                        const Resolved& resolved, std::vector<Entry> steps);
  [[noreturn]] void explain_miss(const proto::CompileRequest& request, const Choices& choices,
                                 std::span<const Resolved> tried) const;

  Async<TargetFeatures> features(const proto::FeaturesRequest& request, const Caller& caller);
  Async<proto::DoctorReply> doctor(const proto::DoctorRequest& request, const Caller& caller);

  asio::io_context& io_;
  const Settings& settings_;
  const Roster& roster_;
  const Bundles& bundles_;
  std::optional<Recorder>& recorder_;
  Detection detection_;
  Toolchains toolchains_;
  Resolver resolver_;
  Tally tally_;
  Supplier supplier_;  // Last, so that its threads end before what they use.
};

}  // namespace kiln::server
