#pragma once

#include <span>

#include "server/daemon/serve/targets.hpp"
#include "server/daemon/store/store.hpp"

/// What the daemon says once it has looked for a request's code.
namespace kiln::server {

/// The entry by which a bundle gives `found` again. Throws Error if it must not be kept.
Entry entry_for_bundle(const Found& found, const Job& job, const Choice& choice);

/// `bundle_entries` has one entry for each look-up that led to `found`, if the request is for a
/// bundle.
proto::CompileReply make_reply(const Found& found, const Choice& choice, const Resolved& resolved,
                               std::vector<Entry> bundle_entries);

/// Adds `files` for the caller's dump, and the sources of a library kernel if the caller may read
/// them.
void add_dump(proto::CompileReply& reply, std::vector<proto::DumpFile> files,
              const Resolved& resolved, const Caller& caller);

/// For a request that cannot be compiled, and that was looked for as each of `missed` in vain.
Error explain_miss(const proto::CompileRequest& request, const Targets& targets,
                   std::span<const Resolved> missed, const Bundles& bundles);

}  // namespace kiln::server
