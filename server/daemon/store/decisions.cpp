#include "server/daemon/store/decisions.hpp"

#include <algorithm>
#include <ranges>

#include "base/file.hpp"
#include "server/daemon/key/decision_key.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

// Stamps it with the time, which orders it with the mark of a clearing.
ArtifactPtr holder_of(proto::Decision decision) {
  decision.made =
      std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
  proto::Artifact artifact;
  artifact.decision = proto::encode_decision(decision);
  return make_cached(artifact, proto::encode_artifact(artifact));
}

proto::Decision decision_in(const CachedArtifact& holder) {
  return proto::decode_decision(proto::decode_artifact(holder.bytes).decision);
}

proto::StoredDecision stored(const Digest& key, std::string bytes, Origin origin) {
  proto::StoredDecision made;
  made.key = to_hex(key);
  made.decision = std::move(bytes);
  made.origin = static_cast<std::uint8_t>(origin);
  return made;
}

proto::StoredDecision stored(const Digest& key, const CachedArtifact& holder, Origin origin) {
  return stored(key, proto::decode_artifact(holder.bytes).decision, origin);
}

bool holds_anywhere(const CachedArtifact& /*holder*/) {
  return true;
}

// "gemm.cu:gemm" goes by either half too, and its file by any path.
bool is_named(const proto::StoredDecision& each, std::string_view name) {
  constexpr std::size_t shortest_key = 6;
  if (name.empty() || (name.size() >= shortest_key && each.key.starts_with(name))) return true;
  const std::string kernel = proto::decode_decision(each.decision).kernel;
  const auto file = file_name_of(name);
  return kernel == name || kernel == file || kernel.starts_with(concat(file, ':')) ||
         kernel.ends_with(concat(':', name));
}

}  // namespace

Digest Decisions::key_for(const Digest& key, const Caller& caller) {
  return caller.owns_daemon ? key : Hasher().add(key).add(caller.client_id.user).finish();
}

std::optional<proto::StoredDecision> Decisions::find(const proto::Decision& question,
                                                     const Caller& caller) {
  const Digest key = decision_key(question);
  const auto bundled = bundles_.decisions().find(key);
  if (bundled != bundles_.decisions().end()) return stored(key, bundled->second, Origin::bundle);
  return read(key_for(key, caller), caller);
}

std::optional<proto::StoredDecision> Decisions::read(const Digest& key, const Caller& caller) {
  ArtifactPtr own = disk_.find(key);
  if (!own) {
    const std::scoped_lock lock(unsaved_mutex_);
    own = unsaved_.find(key);
  }
  TimeBudget time_left = fleet_timeout_;
  const ArtifactPtr theirs =
      shared_ ? shared_->find(key, time_left, holds_anywhere).artifact : nullptr;
  if (theirs && (!own || own->bytes != theirs->bytes)) {
    const proto::Decision decision = decision_in(*theirs);
    if (!decision.trials.empty()) {
      write(key, theirs, caller);
      return stored(key, *theirs, Origin::shared);
    }
    if (own && decision_in(*own).made <= decision.made) {
      remove(key);
      own.reset();
    }
  }
  if (!own) return std::nullopt;
  // It has expired there, or was made while the fleet was out of reach.
  if (!theirs || theirs->bytes != own->bytes) write_to_fleet(key, own);
  return stored(key, *own, Origin::disk);
}

void Decisions::write(const Digest& key, const ArtifactPtr& artifact, const Caller& caller) {
  disk_.put(key, {.artifact = artifact, .user = caller.client_id.user});
  const std::scoped_lock lock(unsaved_mutex_);
  unsaved_.forget(key);
  if (!disk_.has(key)) unsaved_.put(key, artifact);
}

void Decisions::write_to_fleet(const Digest& key, const ArtifactPtr& artifact) {
  TimeBudget time_left = fleet_timeout_;
  if (shared_) shared_->put(key, *artifact, true, time_left);
}

void Decisions::remove(const Digest& key) {
  disk_.remove(key);
  const std::scoped_lock lock(unsaved_mutex_);
  unsaved_.forget(key);
}

proto::StoredDecision Decisions::decide(proto::Decision decision, const Caller& caller) {
  const proto::Trial* winner = proto::winner_of(decision);
  if (winner == nullptr) throw Error(ErrorCode::invalid_argument, "A decision needs a winner.");
  const std::scoped_lock lock(changing_);
  if (auto standing = find(decision, caller)) return std::move(*standing);

  const Digest key = key_for(decision_key(decision), caller);
  log::info("Tuned ", decision.kernel, " for (", decision.problem, ") on ", decision.gpu, ": ",
            proto::show_config(decision, *winner));
  const ArtifactPtr holder = holder_of(std::move(decision));
  write(key, holder, caller);
  write_to_fleet(key, holder);
  return stored(key, *holder, Origin::compiled);
}

std::optional<proto::StoredDecision> Decisions::faults(const proto::Decision& question,
                                                       const Caller& caller) {
  return read(key_for(faults_key(question), caller), caller);
}

void Decisions::add_faults(const proto::Decision& question, const Caller& caller) {
  constexpr std::size_t max_faults = 1024;
  if (question.trials.empty()) return;
  const std::scoped_lock lock(changing_);
  proto::Decision all = question;
  all.problem = all.revision = "";
  all.winner = -1;
  for (const auto& trial : question.trials) {
    log::warn("A search will skip ", proto::show_config(question, *trial), " of ", question.kernel,
              ", since its outcome was: ", fb::EnumNameOutcome(trial->outcome));
  }
  if (const auto earlier = faults(question, caller)) {
    for (auto& trial : proto::decode_decision(earlier->decision).trials) {
      if (all.trials.size() < max_faults && trial->values.size() == all.names.size())
        all.trials.push_back(std::move(trial));
    }
  }
  const Digest key = key_for(faults_key(question), caller);
  const ArtifactPtr holder = holder_of(std::move(all));
  std::ignore = decision_in(*holder);  // One that has grown past the limits could not be read.
  write(key, holder, caller);
  write_to_fleet(key, holder);
}

std::vector<proto::StoredDecision> Decisions::list(std::string_view name, const Caller& caller,
                                                   bool clears) {
  std::vector<proto::StoredDecision> found;
  const auto add = [&](const Digest& key, const CachedArtifact& holder, Origin origin) {
    const proto::Decision decision = decision_in(holder);
    const bool is_callers =
        key ==
        key_for(decision.winner >= 0 ? decision_key(decision) : faults_key(decision), caller);
    proto::StoredDecision each = stored(key, holder, origin);
    if (!is_callers || !is_named(each, name)) return false;
    found.push_back(std::move(each));
    if (clears) write_to_fleet(key, holder_of({}));
    return true;
  };
  std::vector<DiskTier::File> listed;
  const std::vector<DiskTier::File> files = disk_.files();
  for (const DiskTier::File& file : std::views::reverse(files)) {
    const auto entry = file.is_entry ? disk_.peek(file.name) : std::nullopt;
    if (entry && entry->artifact->is_decision && add(file.name, *entry->artifact, Origin::disk))
      listed.push_back(file);
  }
  if (clears && !listed.empty()) disk_.remove(listed);

  std::unique_lock lock(unsaved_mutex_);
  const auto unsaved = unsaved_.entries();
  lock.unlock();
  for (const auto& [key, holder] : unsaved) {
    if (add(key, *holder, Origin::memory) && clears) remove(key);
  }

  for (const auto& [key, bytes] : bundles_.decisions()) {
    if (auto each = stored(key, bytes, Origin::bundle); !clears && is_named(each, name))
      found.push_back(std::move(each));
  }
  return found;
}

std::shared_ptr<Decisions::Leases> Decisions::lease(const Digest& key, const Caller& caller) {
  constexpr auto longer_than_a_silence = std::chrono::milliseconds(4500);
  auto leases =
      std::make_shared<Leases>(disk_, key, caller.gone, Clock::now() + longer_than_a_silence);
  if (leases->on_disk.is_taken()) return nullptr;
  if (!shared_) return leases;
  TimeBudget time_left = fleet_timeout_;
  // The caller looks for a decision once it has these, so no entry counts here.
  SharedTier::Look look =
      shared_->claim(key, time_left, [](const CachedArtifact& /*holder*/) { return false; });
  leases->in_fleet = std::move(look.lease);
  return look.is_taken ? nullptr : leases;
}

}  // namespace kiln::server
