#include "server/daemon/store/record/recorded_request.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/resolve/carried.hpp"

namespace kiln::server {
namespace {

std::string exact_name(const Resolved& resolved) {
  return resolved.name ? concat(resolved.name->library, ':', resolved.name->kernel) : "";
}

}  // namespace

RequestIdentity identify_request(Resolver& resolver, const proto::CompileRequest& request,
                                 const proto::TargetRequest& asked, const Resolved& resolved) {
  Hasher hasher;
  if (resolved.link) hasher.add(request_digest(JobSummary::in_brief(*resolved.link)));
  for (const Resolved& input : resolved.linked)
    hasher.add(request_digest(JobSummary::in_brief(input.job)));
  const Digest digest =
      hasher.add(request_digest(JobSummary::in_brief(resolved.job)))
          .add(exact_name(resolved))
          .add(asked.toolchain)
          .add(asked.device ? proto::cuda_version_name(asked.device->driver_version) : "")
          .finish();
  RequestIdentity identity;
  std::copy_n(digest.begin(), identity.request.size(), identity.request.begin());

  Hasher version;
  const auto add = [&](const std::string& source, const proto::Gatherer& gatherer) {
    version.add(source).add(sources_digest(gatherer.sources()));
  };
  if (resolver.visit_sources(resolved, add) || (request.carried && resolved.name)) {
    identity.kernel = fnv1a(exact_name(resolved));
    identity.version = DigestHash()(version.add(digest_of(*resolved.name->manifest)).finish());
  }
  return identity;
}

proto::CompileRequest request_to_record(Resolver& resolver, const proto::CompileRequest& request,
                                        const proto::TargetRequest& asked,
                                        const Resolved& resolved) {
  proto::CompileRequest recorded = request;
  recorded.name = exact_name(resolved);
  recorded.target = asked;  // The device stays, since its driver decides the toolchain.
  recorded.target.target = resolved.job.target.name();
  recorded.target.visible_devices.reset();
  recorded.target.device_order.clear();
  recorded.warming = recorded.for_bundle = recorded.prefetch = recorded.dump = false;
  recorded.mends_failure = false;

  proto::CarriedKernel carried;
  const auto add = [&](const std::string& source, const proto::Gatherer& gatherer) {
    // The request's own has the headers that only the compiler could find, too.
    const auto linked = std::ranges::find(resolved.linked, source, &Resolved::source);
    const Resolved& own = linked != resolved.linked.end() ? *linked : resolved;
    const proto::Gatherer& files = source == own.source ? *own.gatherer : gatherer;
    add_to_carried(carried, source, files);
    if (!resolved.job.sources.places.empty())
      carried.sources.back().second.places = files.tree_folders();
  };
  if (resolver.visit_sources(resolved, add)) {
    carried.library = resolved.name->library;
    carried.kernel = resolved.name->kernel;
    carried.manifest = resolved.name->manifest->text();
    recorded.carried = std::move(carried);
  }
  return recorded;
}

}  // namespace kiln::server
