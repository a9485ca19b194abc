#pragma once

#include <span>

#include "server/daemon/serve/lookup.hpp"

/// What the daemon says once it has looked for a request's code.
namespace kiln::server {

/// The entry by which a bundle gives `found` again. Throws Error if it must not be kept.
Entry entry_for_bundle(const Found& found, const Job& job, const Choice& choice);

proto::CompileReply make_reply(const Answer& answer, const Choice& choice,
                               const Resolved& resolved);

/// Adds `files` for the caller's dump, and the sources of a library kernel if the caller may read
/// them.
void add_dump(proto::CompileReply& reply, std::vector<proto::DumpFile> files,
              const Resolved& resolved, const Caller& caller);

/// A job that was looked for in vain, with the name of its source and the request that it is of.
struct Miss {
  Job job;
  std::string source;
  Resolved resolved;
};

/// For a request that cannot be compiled, and that was looked for as each of `missed` in vain.
Error explain_miss(const proto::CompileRequest& request, const Targets& targets,
                   std::span<const Miss> missed, const Bundles& bundles);

}  // namespace kiln::server
