#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "server/daemon/toolchain/folder_watch.hpp"

namespace kiln::server {

/// The files of one NVRTC installation, by their real paths.
struct Toolkit {
  std::string nvrtc;
  std::string builtins;
  std::vector<std::string> include_dirs;
  int version = 0;           ///< 13000 for 13.0, going by the files' names.
  bool has_headers = false;  ///< Both the CUDA runtime's and CCCL's.

  /// Where an nvcc of this version may be: beside this NVRTC, and then in the other prefixes.
  std::vector<std::string> nvcc_places = {};

  /// nvJitLink and libcudadevrt.a. Each is empty if it is not installed beside this NVRTC.
  std::string linker = {};
  std::string device_runtime = {};

  auto operator<=>(const Toolkit&) const = default;
};

/// The toolkits under `prefix`: a CUDA installation, a conda prefix, a Python environment, or a
/// folder that NVIDIA's wheels were installed into.
std::vector<Toolkit> toolkits_under(const std::string& prefix);

/// The prefixes that are searched without being named. Here and below, `watch` gains all that is
/// looked for.
std::vector<std::string> usual_prefixes(FolderWatch* watch = nullptr);

/// The toolkits under all of `prefixes`, one for each version, in order of preference: those with
/// headers first, then the newest. Among equals, the earlier prefix wins.
std::vector<Toolkit> find_toolkits(std::span<const std::string> prefixes,
                                   const std::function<bool(const Toolkit&)>& is_broken = {},
                                   FolderWatch* watch = nullptr);

}  // namespace kiln::server
