#pragma once

#include <kiln/artifact.hpp>

#include "proto/wire/artifact.hpp"

struct __attribute__((visibility("hidden"))) kiln::Artifact::State {
  proto::Artifact built;  ///< With the user's own paths in its log and notes.
  std::string variant;
  LaunchDefaults launch;
  Origin origin = Origin::compiled;
  bool uncacheable = false;
};
