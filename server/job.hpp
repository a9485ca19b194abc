#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "proto/compiler.hpp"
#include "proto/features.hpp"
#include "proto/source/source_set.hpp"
#include "proto/target.hpp"

namespace kiln::server {

/// Kiln's own choices for one job. Each is in the key.
struct Switches {
  proto::Compiler compiler = proto::Compiler::automatic;
  bool strict = false;
  bool prune = true;
  bool workings_only = false;  ///< The result is the files that a dump needs besides the code.
  bool own_cccl =
      false;  ///< nvcc fails, and does so early, if it reads a header of the toolkit's CCCL.

  bool operator==(const Switches&) const = default;
};

/// Whether code that is compiled with these options names its source files.
inline bool has_debug_information(std::span<const std::string> options) {
  return std::ranges::any_of(options, [](const std::string& option) {
    return option.ends_with("--device-debug") || option.ends_with("--generate-line-info");
  });
}

/// A request with nothing left to decide. This, a toolchain and the machine's system headers fix
/// what it yields.
struct Job {
  proto::SourceSet sources;
  std::vector<std::string> kernels;  ///< Name expressions; none for every kernel in the source.
  std::vector<std::string> options;  ///< Allowed, and in NVRTC's long spelling.
  proto::Target target;
  proto::FeatureSet features;

  /// What nvcc's other flags mean to its preprocessor: allowed flags of g++, and `-D` for the
  /// macros that nvcc defines for its own flags.
  std::vector<std::string> host_options = {};
  Switches switches = {};
  bool keeps_workings = false;  ///< For a dump. It changes nothing else, so it is in no key.
};

/// Which library kernel a job was made from.
struct LibraryName {
  std::string library;
  std::string kernel;
  proto::ContentsPtr manifest;  ///< The library's kiln.yaml; empty if it has none.
};

}  // namespace kiln::server
