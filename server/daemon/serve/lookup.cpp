#include "server/daemon/serve/lookup.hpp"

#include <algorithm>

#include <boost/asio/co_spawn.hpp>

#include "proto/values/limits.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/resolve/carried.hpp"
#include "server/daemon/serve/reply.hpp"

namespace kiln::server {
namespace {

// Any other input has an artifact, which a bundle may have even for an object.
bool is_object_at_hand(const Resolved& input) {
  return input.has_sources() && input.job.sources.is_object();
}

std::string key_of_object(const Resolved& object) {
  return to_hex(digest_of(object.job.sources.main_contents()));
}

LinkInput input_from(const Resolved& input, const Found& found) {
  if (is_object_at_hand(input)) {
    const proto::SourceSet& files = input.job.sources;
    const proto::ContentsPtr& object = files.resolve(files.main).entry->contents;
    return {input.file_name(), key_of_object(input), {object, &object->text()}, false};
  }
  // A source that reads the clock gives other code under the same key.
  const CachedArtifact& built = *found.artifact;
  return {input.file_name(),
          found.worth_keeping ? built.key : to_hex(sha256(built.bytes)),
          {found.artifact, &built.bytes},
          true};
}

proto::InputReport report_on(const Resolved& input, const Found& found) {
  proto::InputReport report;
  if (found.artifact) report.built = proto::decode_artifact(found.artifact->bytes);
  report.built.code = {};
  if (!found.why_compiled.empty())
    report.built.notes.push_back(printable(concat(input.file_name(), ": ", found.why_compiled)));
  if (input.gatherer) report.tree_folders = input.gatherer->tree_folders();
  return report;
}

// Stands for the request's own source, which did compile.
ArtifactPtr not_linked(const Resolved& source, const Found& found) {
  proto::Artifact artifact = report_on(source, found).built;
  artifact.failure = {ErrorCode::compile_failed,
                      printable(concat(source.file_name(), " was not linked."))};
  return make_cached(artifact, proto::encode_artifact(artifact));
}

}  // namespace

// The way of a request, as docs/internals/architecture.md draws it.
Async<Answer> Lookup::answer(Resolved& resolved) {
  Answer answer;
  if (!resolved.link) {
    answer.found = co_await find(resolved);
    answer.job = &resolved.job;
    answer.source = resolved.file_name();
    answer.artifact = answer.found.artifact;
    if (answer.artifact && answer.artifact->needs_link) resolved.plan_link(request_.lto);
  }
  if (resolved.link) answer = co_await link(resolved);
  answer.bundle_entries = std::move(bundle_entries_);
  answer.has_bundled_part = has_bundled_part_;
  co_return answer;
}

Async<Answer> Lookup::link(Resolved& resolved) {
  const std::vector<Resolved*> inputs = resolved.inputs();
  const std::vector<Found> found = co_await find_all(inputs);

  Answer answer;
  for (std::size_t i = 1; i < inputs.size(); ++i)
    answer.inputs.push_back(report_on(*inputs[i], found[i]));
  Job& job = *resolved.link;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_object_at_hand(*inputs[i]) || (found[i].artifact && !found[i].artifact->failed)) {
      job.inputs.push_back(input_from(*inputs[i], found[i]));
      continue;
    }
    answer.found = found[i];
    answer.job = &inputs[i]->job;
    answer.source = inputs[i]->file_name();
    answer.artifact =
        i == 0 || !found[i].artifact ? found[i].artifact : not_linked(resolved, found[0]);
    co_return answer;
  }

  Resolved link;
  link.job = job;
  answer.found = co_await fetch_or_build(link, JobSummary::in_brief(job));
  answer.found.why_compiled = found[0].why_compiled;
  answer.found.worth_keeping = std::ranges::all_of(found, &Found::worth_keeping);
  answer.job = &job;
  answer.source = resolved.file_name();
  answer.artifact = answer.found.artifact;
  co_return answer;
}

// Side by side. It returns only when all have ended, since they use this coroutine's frame.
Async<std::vector<Found>> Lookup::find_all(std::span<Resolved* const> inputs) {
  std::vector<Found> found(inputs.size());
  std::vector<std::exception_ptr> errors(inputs.size());
  std::size_t open = inputs.size();
  Condition has_ended(io_);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    asio::co_spawn(io_, find(*inputs[i]), [&, i](std::exception_ptr error, Found result) {
      found[i] = std::move(result);
      errors[i] = std::move(error);
      if (--open == 0) has_ended.notify_all();
    });
  }
  while (open > 0) co_await has_ended.wait();
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  co_return found;
}

// It goes round again only for a library's file whose compile asks for a header that the scan of
// its includes did not find.
Async<Found> Lookup::find(Resolved& resolved) {
  Found found;
  if (is_object_at_hand(resolved)) {
    const auto hash = [&] { return key_of_object(resolved); };
    if (resolved.job.sources.entries.text_bytes() > proto::limits::mebibyte)
      co_await run_on(store_.files(), io_, caller_, hash);
    if (request_.for_bundle && resolved.name) bundle_object(resolved);
    co_return found;
  }
  do {
    const JobSummary key = co_await key_of(resolved);
    found = co_await fetch_or_build(resolved, key);
  } while (found.artifact && resolved.add_existing(found.artifact->missing));
  if (!found.artifact) co_return found;

  if (request_.carried && resolved.name && !resolved.gatherer)
    require_nothing_left_out(*request_.carried, resolved.source, found.artifact->missing);
  if (request_.for_bundle) bundle_entries_.back().served_as = resolved.name;
  co_return found;
}

// The request's half of the key.
Async<JobSummary> Lookup::key_of(Resolved& resolved) {
  resolved.settle_places();
  // Hashing much text could hold up other clients' hits.
  const auto hash = [&] { return sources_digest(resolved.job.sources); };
  if (resolved.job.sources.entries.bytes_to_hash() > proto::limits::mebibyte)
    co_await run_on(store_.files(), io_, caller_, hash);
  co_return JobSummary::in_brief(resolved.job);
}

Async<Found> Lookup::fetch_or_build(const Resolved& resolved, const JobSummary& key) {
  const ToolchainPtr& toolchain = choice_.toolchain;
  Found found = store_.find_in_bundles(resolved, key, asked_);
  has_bundled_part_ = has_bundled_part_ || found.artifact;
  if (!found.artifact && toolchain && resolved.has_sources()) {
    const Digest whole_key = make_key(request_digest(key), toolchain->identity_for(key));
    found = co_await store_.fetch(whole_key, resolved.job, toolchain, caller_, request_.warming);
    // A cached error may have said what to install, and the user may have done so.
    const auto has_more_files = [&] {
      return std::ranges::count(toolchains_.find_new()->usable, toolchain) == 0;
    };
    if (found.artifact && found.artifact->failed && !found.artifact->needs_link &&
        found.origin != Origin::compiled) {
      const bool has_changed = co_await run_on(store_.files(), io_, caller_, has_more_files);
      if (has_changed) throw ToolchainChanged();
    }
  }
  if (found.artifact && request_.for_bundle)
    bundle_entries_.push_back(entry_for_bundle(found, resolved.job, choice_));
  co_return found;
}

// A daemon that serves a library from a bundle has none of the library's files.
void Lookup::bundle_object(const Resolved& object) {
  if (!choice_.toolchain) return;
  proto::Artifact artifact;
  artifact.key = key_of_object(object);
  artifact.target = object.job.target.name();
  artifact.toolchain = choice_.toolchain->name();
  artifact.code = object.job.sources.main_contents().text();
  const Found found{.artifact = make_cached(artifact, proto::encode_artifact(artifact))};
  bundle_entries_.emplace_back(entry_for_bundle(found, object.job, choice_)).served_as =
      object.name;
}

}  // namespace kiln::server
