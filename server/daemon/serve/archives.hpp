#pragma once

#include <optional>

#include "server/daemon/settings/settings.hpp"
#include "server/daemon/store/bundle/bundles.hpp"
#include "server/daemon/store/record/recorder.hpp"

namespace kiln::server {

/// The files that kilnd is started with. They are opened before it listens, so that a bad one is
/// reported to whoever started it.
struct Archives {
  explicit Archives(const Settings& settings) : bundles(settings.bundles) {
    if (!settings.recording.empty()) recorder.emplace(settings.recording);
  }

  const Bundles bundles;
  std::optional<Recorder> recorder;
};

}  // namespace kiln::server
