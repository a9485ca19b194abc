#include "server/daemon/serve/reply.hpp"

#include "base/file.hpp"
#include "base/text.hpp"

namespace kiln::server {

Entry entry_for_bundle(const Found& found, const Job& job, const Choice& choice) {
  if (!found.worth_keeping) {
    throw Error(ErrorCode::invalid_argument,
                "The source uses __TIME__, __DATE__ or __TIMESTAMP__, so it cannot be bundled.");
  }
  if (const Entry* bundled = found.bundled)
    return {.artifact = bundled->artifact,
            .summary = bundled->summary,
            .builder = bundled->builder,
            .version = bundled->version,
            .processor = bundled->processor};
  return {found.artifact, JobSummary::of(job), choice.toolchain->identity};
}

proto::CompileReply make_reply(const Answer& answer, const Choice& choice,
                               const Resolved& resolved) {
  const Found& found = answer.found;
  proto::CompileReply reply;
  for (const Entry& entry : answer.bundle_entries)
    reply.bundle_entries.push_back(pack_entry(entry));
  reply.uncacheable = !found.worth_keeping;
  reply.origin = found.origin;
  reply.artifact = {answer.artifact, &answer.artifact->bytes};
  reply.variant = resolved.variant;
  reply.notes = choice.notes;
  reply.notes.insert(reply.notes.end(), resolved.notes.begin(), resolved.notes.end());
  if (!found.why_compiled.empty() && answer.artifact == found.artifact)
    reply.notes.push_back(found.why_compiled);
  reply.launch = resolved.launch;
  if (resolved.gatherer) reply.tree_folders = resolved.gatherer->tree_folders();
  return reply;
}

void add_dump(proto::CompileReply& reply, std::vector<proto::DumpFile> files,
              const Resolved& resolved, const Caller& caller) {
  if (files.empty()) {
    reply.notes.push_back(concat("The dump has only what was served, since ",
                                 reply.origin == Origin::bundle
                                     ? "that came from a bundle."
                                     : "the daemon could not compile it again."));
  }
  reply.dump = std::move(files);
  if (!resolved.name) return;
  // Other users may run a library's kernels, but need not be able to read its folder.
  if (!caller.owns_daemon) {
    reply.notes.emplace_back(
        "The dump lacks the library's sources, which only the daemon's user gets.");
    return;
  }
  for (const auto& [path, entry] : resolved.job.sources.entries) {
    if (entry.contents) reply.dump.push_back({"sources/" + path, entry.contents->text()});
  }
  for (std::size_t i = 0; i < resolved.linked.size(); ++i) {
    for (const auto& [path, entry] : resolved.linked[i].job.sources.entries) {
      if (entry.contents && resolved.linked[i].name)
        reply.dump.push_back({concat("link/", i + 1, '/', path), entry.contents->text()});
    }
  }
}

Error explain_miss(const proto::CompileRequest& request, const Targets& targets,
                   std::span<const Miss> missed, const Bundles& bundles) {
  std::vector<JobSummary> summaries;
  for (const Miss& each : missed) summaries.push_back(JobSummary::of(each.job));
  const auto& [job, source, resolved] = missed.front();

  std::string what = request.sources || source != resolved.file_name() ? source : request.name;
  if (job.switches.is_link) what.insert(0, "the link of ");
  if (!job.kernels.empty()) what += concat(" (", join(job.kernels, ", "), ")");
  what += concat(" for ", targets.asked.device && proto::is_native(request.target.target)
                              ? proto::describe(*targets.asked.device)
                              : job.target.name());
  if (!job.options.empty()) what += " with " + join(job.options, " ");
  return {ErrorCode::not_found,
          concat("There is no code for ", what, ". ",
                 bundles.describe_nearest(source, summaries, targets.asked), " ",
                 targets.why_no_compile.empty()
                     ? "To compile it, give the daemon its library with --library."
                     : targets.why_no_compile)};
}

}  // namespace kiln::server
