#pragma once

#include "proto/wire/tuning.hpp"
#include "server/daemon/key/hasher.hpp"

namespace kiln::server {

/// What a bundle matches a decision on, so what it covers must stay as it is in every release.
inline Digest decision_key(const proto::Decision& decision) {
  Hasher hasher;
  hasher.add("decision").add(decision.anchor).add(decision.space).add(decision.gpu);
  return hasher.add(decision.problem).add(decision.revision).finish();
}

/// The faults of a space count for all its problems.
inline Digest faults_key(const proto::Decision& decision) {
  return Hasher().add("faults").add(decision.anchor).add(decision.space).add(decision.gpu).finish();
}

}  // namespace kiln::server
