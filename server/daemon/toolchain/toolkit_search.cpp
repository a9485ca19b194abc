#include "server/daemon/toolchain/toolkit_search.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "proto/wire/endpoint.hpp"
#include "server/daemon/process/installation.hpp"

namespace kiln::server {
namespace {

namespace fs = std::filesystem;

#ifdef __aarch64__
constexpr std::string_view host_target = "targets/sbsa-linux";
#else
constexpr std::string_view host_target = "targets/x86_64-linux";
#endif

// Unlike glob(3), this can tell the watch where it has looked in vain. `way` leads from `folder`
// to where `parts` are looked for.
void add_matches(std::vector<std::string>& paths, const std::string& folder, const std::string& way,
                 std::span<const std::string> parts, FolderWatch* watch) {
  if (!parts.empty() && parts.front().find_first_of("*[") == std::string::npos)
    return add_matches(paths, folder, join_path(way, parts.front()), parts.subspan(1), watch);
  if (watch != nullptr) watch->add_way_to(way, folder);
  auto real = real_path(join_path(folder, way));
  if (!real) return;
  if (parts.empty()) {
    if (std::ranges::count(paths, *real) == 0) paths.push_back(std::move(*real));
    return;
  }
  if (watch != nullptr) watch->add_names(*real, parts.front());
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(*real, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    const std::string name(file_name_of(entry->path().native()));
    if (::fnmatch(parts.front().c_str(), name.c_str(), FNM_PERIOD) == 0) names.insert(name);
  }
  for (const std::string& name : names) add_matches(paths, *real, name, parts.subspan(1), watch);
}

// The real paths of what matches under `folder`, which holds no link and whose way is watched. The
// patterns have spaces between them.
std::vector<std::string> matches(const std::string& folder, std::string_view patterns,
                                 FolderWatch* watch) {
  std::vector<std::string> paths;
  for (const std::string& pattern : split(patterns, ' '))
    add_matches(paths, folder, ".", split(pattern, '/'), watch);
  return paths;
}

// 12090 for "libnvrtc-builtins.so.12.9" and "libnvrtc-builtins.so.12.9.86".
int version_in(std::string_view builtins) {
  const std::vector<std::string> parts = split(file_name_of(builtins), '.');
  if (parts.size() < 4) return 0;
  int major = 0;
  int minor = 0;
  std::from_chars(parts[2].data(), parts[2].data() + parts[2].size(), major);
  std::from_chars(parts[3].data(), parts[3].data() + parts[3].size(), minor);
  return major * 1000 + minor * 10;
}

// Adds the toolkits whose libraries and headers lie at these patterns under `root`.
void add_layout(std::vector<Toolkit>& toolkits, const std::string& root, std::string_view libraries,
                std::string_view headers, FolderWatch* watch) {
  std::vector<std::string> include_dirs;
  for (const std::string& dir : matches(root, headers, watch)) {
    // Never a general folder like /usr/include: all of it would be readable, and be hashed.
    if (!matches(dir, "stdio.h", watch).empty()) continue;
    include_dirs.push_back(dir);
    std::ranges::move(matches(dir, "cccl", watch), std::back_inserter(include_dirs));
  }
  const auto holds = [&](const char* header) {
    return std::ranges::any_of(
        include_dirs, [&](const std::string& dir) { return !matches(dir, header, watch).empty(); });
  };

  for (const std::string& folder : matches(root, libraries, watch)) {
    // CUDA 12's wheels each have a folder of their own, which may be a link.
    const auto beside = [&](std::string_view wheel, std::string_view name) {
      auto found = matches(folder, concat(name, " ../../", wheel, "/lib/", name), watch);
      if (found.empty()) found = matches(root, concat(wheel, "/lib/", name), watch);
      return found.empty() ? "" : found.front();
    };
    for (const std::string& builtins : matches(folder, "libnvrtc-builtins.so.*.*", watch)) {
      const int version = version_in(builtins);
      const auto nvrtc = matches(folder, concat("libnvrtc.so.", version / 1000, "*"), watch);
      if (nvrtc.empty()) continue;
      toolkits.push_back(
          {.nvrtc = nvrtc.front(),
           .builtins = builtins,
           .include_dirs = include_dirs,
           .version = version,
           .has_headers = holds("cuda_fp16.h") && holds("cuda/std/cstdint"),
           .nvcc_places = {join_path(root, "bin/nvcc")},
           .linker = beside("nvjitlink", concat("libnvJitLink.so.", version / 1000, "*")),
           .device_runtime = beside("cuda_runtime", "libcudadevrt.a")});
    }
  }
}

// `prefix` holds no link, and its way is watched.
std::vector<Toolkit> toolkits_in(const std::string& prefix, FolderWatch* watch) {
  if (!stamp_of(prefix)) return {};
  std::vector<Toolkit> toolkits;
  for (const std::string& root : matches(prefix, host_target, watch))
    add_layout(toolkits, root, "lib", "include", watch);
  if (toolkits.empty()) add_layout(toolkits, prefix, "lib64 lib lib/*-linux-gnu", "include", watch);
  for (Toolkit& toolkit : toolkits) toolkit.nvcc_places = {join_path(prefix, "bin/nvcc")};

  // The wheels share one folder from CUDA 13 on. Before that, each had its own.
  for (const std::string& wheels : matches(
           prefix, ". nvidia lib/python3*/site-packages/nvidia lib/python3*/dist-packages/nvidia",
           watch)) {
    for (const std::string& root : matches(wheels, "cu[0-9][0-9]", watch))
      add_layout(toolkits, root, "lib", "include", watch);
    add_layout(toolkits, wheels, "cuda_nvrtc/lib",
               "cuda_runtime/include cuda_cccl/include cuda_nvcc/include curand/include", watch);
  }
  return toolkits;
}

// The real path of as much of `path` as exists.
std::string follow(const std::string& path, FolderWatch* watch) {
  if (watch != nullptr) watch->add_way_to(path);
  return absolute_path(path);
}

}  // namespace

std::vector<Toolkit> toolkits_under(const std::string& prefix) {
  return toolkits_in(absolute_path(prefix), nullptr);
}

std::vector<std::string> usual_prefixes(FolderWatch* watch) {
  std::vector<std::string> prefixes;
  if (std::string packages = proto::site_packages(); !packages.empty())
    prefixes.push_back(std::move(packages));
  for (const char* name : proto::toolkit_variables()) {
    if (std::string prefix = environment(name); !prefix.empty())
      prefixes.push_back(std::move(prefix));
  }
  std::ranges::move(matches(follow(installation().toolkits, watch), "*", watch),
                    std::back_inserter(prefixes));
  for (std::string& prefix :
       matches("/", "usr/local/cuda usr/local/cuda-* opt/cuda opt/conda usr/local usr", watch)) {
    prefixes.push_back(std::move(prefix));
  }
  if (const std::string home = environment("HOME"); !home.empty())
    prefixes.push_back(home + "/.local");
  return prefixes;
}

std::vector<Toolkit> find_toolkits(std::span<const std::string> prefixes,
                                   const std::function<bool(const Toolkit&)>& is_broken,
                                   FolderWatch* watch) {
  // CUDA_HOME, /usr/local/cuda and /usr/local/cuda-13.0 are often one folder.
  std::vector<std::string> folders;
  for (const std::string& prefix : prefixes) {
    std::string folder = follow(prefix, watch);
    if (std::ranges::count(folders, folder) == 0) folders.push_back(std::move(folder));
  }
  std::vector<Toolkit> toolkits;
  for (const std::string& folder : folders)
    std::ranges::move(toolkits_in(folder, watch), std::back_inserter(toolkits));
  if (is_broken) std::erase_if(toolkits, is_broken);
  std::ranges::stable_sort(toolkits, std::greater(), [](const Toolkit& toolkit) {
    return std::pair(toolkit.has_headers, toolkit.version);
  });
  std::set<int> seen;
  std::erase_if(toolkits,
                [&](const Toolkit& toolkit) { return !seen.insert(toolkit.version).second; });
  // CUDA 12's wheels have no nvcc. Debian keeps its own apart, behind a script.
  for (Toolkit& toolkit : toolkits) {
    for (const std::string& folder : folders) {
      for (const char* place : {"lib/nvidia-cuda-toolkit/bin/nvcc", "bin/nvcc"})
        toolkit.nvcc_places.push_back(join_path(folder, place));
    }
  }
  return toolkits;
}

}  // namespace kiln::server
