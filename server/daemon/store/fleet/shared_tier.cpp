#include "server/daemon/store/fleet/shared_tier.hpp"

#include "server/daemon/process/log.hpp"
#include "server/daemon/store/fleet/sealed_entry.hpp"

namespace kiln::server {

SharedTier::Look SharedTier::find(const Digest& key, TimeBudget& time_left, const Holds& holds) {
  const auto values =
      link_.ask({{"MGET", name_of("entry", key), name_of("lease", key)}}, 2, time_left);
  if (!values) return {};
  if (const auto& sealed = values->front()) {
    ArtifactPtr artifact = unseal_entry(key, *sealed, settings_.secret);
    if (artifact && holds(*artifact)) return {.artifact = std::move(artifact)};
    if (!artifact) {
      ++rejections_;
      log::warn("Ignoring the shared entry ", to_hex(key),
                ": it is damaged, moved, or sealed with another secret");
    }
  }
  return {.is_taken = values->back().has_value()};
}

SharedTier::Look SharedTier::claim(const Digest& key, TimeBudget& time_left, const Holds& holds) {
  // In this order, since a holder stores its entry and then gives up its lease.
  const std::string lease = name_of("lease", key);
  const auto values = link_.ask(
      {settings_.read_only ? Redis::Command{"MGET", lease} : leases_.command_to_take(lease),
       {"MGET", name_of("entry", key)}},
      2, time_left);
  if (!values) return {};
  Look look{.is_taken = values->front().has_value() == settings_.read_only};
  if (!look.is_taken && !settings_.read_only) look.lease = leases_.hold(lease);
  // `find` has counted an entry that does not pass.
  ArtifactPtr artifact =
      values->back() ? unseal_entry(key, *values->back(), settings_.secret) : nullptr;
  return artifact && holds(*artifact) ? Look{.artifact = std::move(artifact)} : look;
}

void SharedTier::put(const Digest& key, const CachedArtifact& artifact, bool lasting,
                     TimeBudget& time_left) {
  if (settings_.read_only || is_down()) return;
  const std::chrono::seconds expiry =
      lasting ? settings_.expiry : std::min(settings_.expiry, std::chrono::seconds(60));
  std::string sealed = seal_entry(key, artifact, settings_.secret);
  if (sealed.size() > Redis::longest_value) return;
  link_.ask(
      {{"SET", name_of("entry", key), std::move(sealed), "EX", std::to_string(expiry.count())},
       leases_.command_to_end(name_of("lease", key))},
      2, time_left);
}

void SharedTier::watch(const Digest& key, Deadline deadline, std::stop_token unwanted,
                       std::function<void()> wake) {
  leases_.watch(name_of("lease", key), deadline, std::move(unwanted), std::move(wake));
}

std::string SharedTier::name_of(std::string_view kind, const Digest& key) const {
  return concat(settings_.prefix, kind, ":{", to_hex(key), '}');
}

}  // namespace kiln::server
