#include "server/daemon/serve/call_service.hpp"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>

#include "proto/archive/records.hpp"
#include "proto/values/limits.hpp"
#include "server/daemon/key/call_key.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/resolve/call_job.hpp"
#include "server/daemon/serve/reply.hpp"

namespace kiln::server {
namespace {

// Ends the timer of a wait, however the wait ends.
class StopAtEnd {
 public:
  explicit StopAtEnd(std::stop_source source) : source_(std::move(source)) {}
  StopAtEnd(const StopAtEnd&) = delete;
  StopAtEnd& operator=(const StopAtEnd&) = delete;
  ~StopAtEnd() { source_.request_stop(); }

 private:
  std::stop_source source_;
};

}  // namespace

// The first key leaves out the call's locations. If its result depends on some of them, and they
// were others when it was compiled, the next key covers those.
Async<proto::CompileReply> CallService::serve(const proto::CompileRequest& request,
                                              const Caller& caller) {
  const auto start = Clock::now();
  proto::NvrtcCall call = *request.call;
  if (!request.target.toolchain.empty()) builds_.move_to(request.target.toolchain, call);
  Job job = job_for_call(request, std::move(call));
  const ToolchainPtr toolchain = builds_.find(*job.call, caller.owns_daemon);

  // Hashing much text could hold up other clients' hits.
  const auto hash = [&] { return sources_digest(job.sources); };
  if (job.sources.entries.bytes_to_hash() > proto::limits::mebibyte)
    co_await run_on(store_.files(), io_, caller, hash);

  proto::CompileReply reply;
  while (true) {
    if (recorder_ && !request.unrecorded) co_await record(request, job, caller);
    const Found found = co_await fetch(job, toolchain, caller, request.warming);
    const CachedArtifact& artifact = *found.artifact;
    if (request.for_bundle) {
      const Choice choice{.target = {}, .features = {}, .toolchain = toolchain, .notes = {}};
      reply.bundle_entries.push_back(pack_entry(entry_for_bundle(found, job, choice)));
    }
    const std::size_t covered = job.locations_in_key.size();
    job.locations_in_key.insert(artifact.locations.begin(), artifact.locations.end());
    if (job.locations_in_key.size() > covered &&
        digest_of_locations(job, artifact.locations) != artifact.locations_digest) {
      if (!artifact.lacks_a_header || !job.call->takes_a_hint) continue;
      proto::Artifact hint;
      hint.missing = artifact.missing;
      reply.origin = Origin::memory;
      reply.artifact = std::make_shared<const std::string>(proto::encode_artifact(hint));
      co_return reply;
    }

    reply.origin = found.origin;
    reply.artifact = {found.artifact, &artifact.bytes};
    reply.compile_time = artifact.compile_time;
    counters_.note_served(found.origin, Clock::now() - start, artifact.compile_time);
    co_return reply;
  }
}

Async<Found> CallService::fetch(const Job& job, const ToolchainPtr& toolchain, const Caller& caller,
                                bool warming) {
  const JobSummary summary = JobSummary::in_brief(job);
  Found found = store_.find_in_bundles({}, summary, {});
  if (found.artifact) co_return found;

  const Digest key = make_key(request_digest(summary), toolchain->identity);
  std::stop_source waiting;
  const StopAtEnd at_end{waiting};
  const std::stop_callback on_leaving(caller.gone, [&] { waiting.request_stop(); });
  if (const int patience = job.call->patience_ms; patience >= 0 && !warming) {
    asio::co_spawn(
        io_, give_up_when_queued(key, Clock::now() + std::chrono::milliseconds(patience), waiting),
        asio::detached);
  }
  const Caller waiter{.client_id = caller.client_id,
                      .owns_daemon = caller.owns_daemon,
                      .gone = waiting.get_token()};
  try {
    found = co_await store_.fetch(key, job, toolchain, waiter, warming);
  } catch (const Cancelled&) {
    if (caller.gone.stop_requested() || !waiting.stop_requested()) throw;
    throw Error(ErrorCode::overloaded, "The daemon is busy.");
  } catch (const ToolchainChanged&) {
    builds_.forget(*toolchain);
    throw Error(ErrorCode::not_found, "NVRTC's files have changed.");
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found || error.code() == ErrorCode::internal)
      builds_.forget(*toolchain);
    throw;
  }
  if (!found.artifact)
    throw Error(ErrorCode::not_found,
                "The daemon does not have the result, and runs with --no-compile.");
  co_return found;
}

// A program that compiles for itself waits for nobody, so it must not wait long for a slot either.
Async<> CallService::give_up_when_queued(Digest key, Deadline deadline, std::stop_source waiting) {
  asio::steady_timer timer(io_);
  const std::stop_callback on_answer(waiting.get_token(), [&] { timer.cancel(); });
  while (!waiting.stop_requested()) {
    timer.expires_at(std::max(deadline, Clock::now() + std::chrono::milliseconds(10)));
    boost::system::error_code answered;
    co_await timer.async_wait(asio::redirect_error(asio::use_awaitable, answered));
    if (!answered && store_.waits_for_a_slot(key)) waiting.request_stop();
  }
}

// It names no library, since replaying a file must not make the daemon load one.
Async<> CallService::record(const proto::CompileRequest& request, const Job& job,
                            const Caller& caller) {
  const Digest digest = request_digest(JobSummary::in_brief(job));
  RequestIdentity identity;
  std::copy_n(digest.begin(), identity.request.size(), identity.request.begin());
  if (recorder_->has(identity)) co_return;

  proto::CompileRequest recorded{.sources = job.sources,
                                 .kernels = request.kernels,
                                 .flags = request.flags,
                                 .call = *job.call};
  recorded.call->takes_a_hint = false;
  recorded.call->library.clear();
  recorded.call->builtins.clear();
  const auto write = [&, &recorder = *recorder_] {
    recorder.add(identity, proto::record::request, std::move(recorded));
    return true;
  };
  co_await run_on(store_.files(), io_, caller, write);
}

}  // namespace kiln::server
