#include "client/core/snapshot_memo.hpp"

#include "client/core/access.hpp"
#include "client/core/artifact.hpp"
#include "client/core/compile_call.hpp"
#include "client/core/source.hpp"
#include "proto/wire/encoder.hpp"

namespace kiln::client {
namespace {

using detail::Access;

constexpr std::size_t max_answers = 1024;  // For one snapshot.

// All that the daemon would be told but the sources, so no field can be forgotten here.
std::string question_of(const Request& request, const std::optional<proto::Device>& device) {
  return proto::Encoder().frame(
      {.id = request.include_dirs.size(), .body = message_without_sources(request, device)});
}

}  // namespace

std::optional<Artifact> SnapshotMemo::find(const Request& request,
                                           const std::optional<proto::Device>& device) {
  const auto& frozen = Access::state(request.source)->frozen;
  if (!frozen || !request.link.empty()) return std::nullopt;
  const std::string question = question_of(request, device);
  const std::scoped_lock lock(mutex_);
  const auto answers = answers_.find(frozen);
  if (answers == answers_.end()) return std::nullopt;
  const auto answer = answers->second.find(question);
  return answer != answers->second.end() ? std::optional(answer->second) : std::nullopt;
}

void SnapshotMemo::keep(const Request& request, const std::optional<proto::Device>& device,
                        const Artifact& artifact) {
  const auto& frozen = Access::state(request.source)->frozen;
  if (!frozen || !request.link.empty() || Access::state(artifact)->uncacheable) return;
  auto again = std::make_shared<Access::State<Artifact>>(*Access::state(artifact));
  again->origin = Origin::memory;
  std::string question = question_of(request, device);

  const std::scoped_lock lock(mutex_);
  std::erase_if(answers_, [](const auto& each) { return each.first.expired(); });
  auto& answers = answers_[frozen];
  if (answers.size() >= max_answers) answers.clear();  // The daemon still has them.
  answers.insert_or_assign(std::move(question), Access::make<Artifact>(std::move(again)));
}

}  // namespace kiln::client
