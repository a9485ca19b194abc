#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "proto/features.hpp"
#include "proto/source/source_set.hpp"
#include "proto/target.hpp"

namespace kiln::server {

/// The options that are Kiln's own, and never reach NVRTC.
constexpr std::string_view no_prune_option = "--no-prune";
constexpr std::string_view strict_option = "--strict";

/// A request with nothing left to decide. This and a toolchain fix what the compile yields.
struct Job {
  proto::SourceSet sources;
  std::vector<std::string> kernels;  ///< Name expressions; none for every kernel in the source.
  std::vector<std::string> options;  ///< Allowed, and in NVRTC's long spelling.
  proto::Target target;
  proto::FeatureSet features;
  bool keeps_workings = false;  ///< For a dump. It changes nothing else, so it is in no key.
  bool wants_help = false;      ///< Set for the compiler, from the absence of `strict_option`.

  [[nodiscard]] bool has_debug_information() const {
    return std::ranges::any_of(options, [](const std::string& option) {
      return option.ends_with("--device-debug") || option.ends_with("--generate-line-info");
    });
  }
};

/// Which library kernel a job was made from.
struct LibraryName {
  std::string library;
  std::string kernel;
  proto::ContentsPtr manifest;  ///< The library's kiln.yaml; empty if it has none.
};

}  // namespace kiln::server
