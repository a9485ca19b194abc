#include "server/daemon/toolchain/host.hpp"

#include <algorithm>
#include <set>

#include "base/process.hpp"
#include "base/text.hpp"
#include "proto/values/limits.hpp"
#include "proto/worker/channel.hpp"
#include "proto/worker/toolchain_names.hpp"
#include "server/daemon/process/installation.hpp"
#include "server/daemon/process/log.hpp"
#include "server/daemon/toolchain/worker_program.hpp"

namespace kiln::server {
namespace {

#ifdef __aarch64__
constexpr std::string_view conda_compiler = "aarch64-conda-linux-gnu-g++";
#else
constexpr std::string_view conda_compiler = "x86_64-conda-linux-gnu-g++";
#endif

// NVCC_CCBIN is nvcc's own variable. It names a program, or the folder that holds g++.
std::vector<std::string> host_compiler_places(const std::string& nvcc) {
  const std::string named = environment("NVCC_CCBIN");
  if (named.find('/') != std::string::npos) return {join_path(named, "g++"), named};
  std::vector<std::string> places;
  if (named.empty()) places.push_back(join_path(folder_of(nvcc), conda_compiler));
  for (const std::string& folder : split(environment("PATH") + ":/usr/bin", ':')) {
    if (folder.starts_with('/')) places.push_back(join_path(folder, named.empty() ? "g++" : named));
  }
  return places;
}

// ccache and its like stand on the PATH under g++'s name.
bool is_a_compiler(const std::string& path) {
  const std::string real = real_path(path).value_or("");
  const std::string_view name = file_name_of(real);
  return name.find("g++") != std::string::npos || name.find("gcc") != std::string::npos;
}

std::string how_to_install(const Toolchain& toolchain) {
  const std::string conda =
      concat("`conda install -c conda-forge cuda-nvcc=", toolchain.name(), '`');
  if (toolchain.version < 13000) return concat("Install it with a CUDA toolkit or ", conda, '.');
  return concat("Install it with `pip install 'cuda-toolkit[nvcc]==", toolchain.name(), ".*'` or ",
                conda, '.');
}

Host::Identity identify(const orders::NvccT& nvcc,
                        const std::vector<std::string>& toolchain_folders,
                        const std::string& memo_folder) {
  if (!nvcc.problem.empty()) return {.digest = sha256(nvcc.problem)};
  std::vector<std::string> files = nvcc.programs;
  files.insert(files.end(), nvcc.data_files.begin(), nvcc.data_files.end());
  const std::string memo =
      memo_folder.empty() ? "" : join_path(memo_folder, to_hex(Hasher().add(files).finish()));
  Host::Identity identity;
  const Digest contents = digest_files(files, memo, identity.versions);
  Hasher hasher;
  hasher.add(contents).add(nvcc.host_headers).add(nvcc.environment);
  for (const std::string& folder : nvcc.own_headers)
    hasher.add(proto::fixed_name(toolchain_folders, folder));
  if (proto::meets_any(toolchain_folders, nvcc.host_headers)) hasher.add(toolchain_folders);
  identity.digest = hasher.finish();
  return identity;
}

}  // namespace

void Host::prepare(const Toolchain& toolchain) try {
  const std::scoped_lock lock(nvcc_mutex_);
  current(toolchain);
} catch (const std::exception& error) {
  log::debug(error.what());  // A request that needs nvcc tries again.
}

std::shared_ptr<const Host::Nvcc> Host::nvcc_for(const Toolchain& toolchain) {
  const std::scoped_lock lock(nvcc_mutex_);
  Found& found = current(toolchain);
  if (!found.hashing.valid())
    found.hashing = std::async(std::launch::async, [nvcc = found.nvcc] { nvcc->identity.wait(); });
  return found.nvcc;
}

bool Host::Found::is_current() {
  const auto has_its_stamp = [](const auto& file) { return stamp_of(file.first) == file.second; };
  if (!nvcc || !std::ranges::all_of(stamps, has_its_stamp)) return false;
  const orders::NvccT& found = nvcc->description;
  if (!std::ranges::equal(found.spelled, found.resolved, {}, absolute_path)) return false;

  // Where stamps are not enough, the programs are too large to compare for every request.
  if (Clock::now() < next_comparison || !hashing.valid() ||
      hashing.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return true;
  next_comparison = Clock::now() + std::chrono::minutes(1);
  return std::ranges::all_of(nvcc->identity.get().versions,
                             [](const auto& file) { return file.second.is_at(file.first); });
}

Host::Found& Host::current(const Toolchain& toolchain) {
  Found& found = found_[toolchain.toolkit];
  if (!found.is_current()) found = find_nvcc(toolchain);
  return found;
}

Host::Found Host::find_nvcc(const Toolchain& toolchain) const {
  Found found;
  const auto exists = [&](const std::string& path) {
    return found.stamps.try_emplace(path, stamp_of(path)).first->second.has_value();
  };

  orders::NvccT nvcc;
  std::set<std::string> tried;
  for (const std::string& place : toolchain.toolkit.nvcc_places) {
    if (!exists(place) || !tried.insert(real_path(place).value_or("")).second) continue;
    const std::vector<std::string> places = host_compiler_places(place);
    const auto compiler = std::ranges::find_if(
        places, [&](const std::string& path) { return exists(path) && is_a_compiler(path); });
    auto described = proto::unpack<orders::NvccT>(
        WorkerProgram({"nvcc", place, compiler != places.end() ? *compiler : ""}).answer());
    // A broken nvcc may not say its version, and is then taken for that of the NVRTC beside it.
    const bool is_beside = &place == &toolchain.toolkit.nvcc_places.front();
    if (described.version != toolchain.version && (described.version != 0 || !is_beside)) continue;
    if (described.problem.empty()) {
      nvcc = std::move(described);
      break;
    }
    // Installing what it lacks changes one of these.
    for (const char* part : {"", "/..", "/../nvvm/bin"}) exists(concat(folder_of(place), part));
    if (nvcc.problem.empty()) nvcc = std::move(described);
  }

  if (!nvcc.problem.empty()) {
    nvcc.problem = printable(nvcc.problem);
  } else if (nvcc.program.empty()) {
    nvcc.problem = concat("The daemon has no nvcc ", toolchain.name(), ". ",
                          how_to_install(toolchain), " It needs g++ too.");
  } else {
    log::info("nvcc ", toolchain.name(), ": ", nvcc.program, " with ", nvcc.host_compiler);
  }
  nvcc.preload = installation().preload;
  for (const auto* files : {&nvcc.programs, &nvcc.data_files, &nvcc.libraries, &nvcc.sought}) {
    for (const std::string& path : *files) exists(path);
  }
  auto identity =
      std::async(std::launch::deferred, identify, nvcc, toolchain.include_dirs, memo_folder_)
          .share();
  found.nvcc = std::make_shared<const Nvcc>(Nvcc{std::move(nvcc), std::move(identity)});
  return found;
}

void Host::bind(proto::Artifact& artifact, const Toolchain& toolchain, const Nvcc& nvcc,
                const orders::LookupsT& lookups) {
  artifact.host_files = lookups.host;
  const std::vector<std::string> equal = equal_to_another(lookups);
  for (const std::string& path : equal)
    artifact.host_files.push_back(proto::fixed_name(toolchain.include_dirs, path));
  artifact.host_digest = digest_of(nvcc, toolchain, artifact.host_files);
  toolchain.require_unchanged(equal);
  if (nvcc_for(toolchain).get() != &nvcc) throw ToolchainChanged();
  for (std::size_t i = 0; i < lookups.host.size(); ++i) {
    const std::string& path = lookups.host[i];
    if (version_number(path) == lookups.host_stamps.at(i)) continue;
    wait_until_settled(path);
    throw ToolchainChanged();
  }
}

bool Host::holds(const CachedArtifact& artifact, const Toolchain& toolchain) {
  return artifact.host_digest.empty() ||
         digest_of(*nvcc_for(toolchain), toolchain, artifact.host_files) == artifact.host_digest;
}

// The times of these headers of the toolchain can count, and its identity leaves times out.
std::vector<std::string> Host::equal_to_another(const orders::LookupsT& lookups) {
  std::map<Digest, std::vector<std::string>> names;
  for (const auto* paths : {&lookups.host, &lookups.toolchain}) {
    for (const std::string& path : *paths) {
      if (const auto status = fresh_status(path, true); status && S_ISREG(status->mode))
        names[digest_of(path, status->stamp)].push_back(path);
    }
  }
  std::vector<std::string> equal;
  for (const auto& [contents, paths] : names) {
    if (paths.size() == 1) continue;
    std::ranges::copy_if(paths, std::back_inserter(equal), [&](const std::string& path) {
      return std::ranges::binary_search(lookups.toolchain, path);
    });
  }
  return equal;
}

std::string Host::digest_of(const Nvcc& nvcc, const Toolchain& toolchain,
                            std::span<const std::string> files) {
  Hasher hasher;
  // For `#pragma once`, gcc takes files with the same contents and second of change for one file.
  std::map<std::pair<Digest, std::int64_t>, std::size_t> kinds;
  for (const std::string& name : files) {
    const std::string path = proto::with_real_names(toolchain.include_dirs, name);
    const auto status = fresh_status(path, true);
    const Digest contents = status ? digest_of(path, status->stamp) : Digest{};
    hasher.add(contents);
    if (!status || !S_ISREG(status->mode)) continue;
    const std::int64_t second = status->stamp.modified_ns / 1'000'000'000;
    hasher.add(kinds.try_emplace({contents, second}, kinds.size()).first->second);
  }
  return to_hex(hasher.add(nvcc.identity.get().digest).finish());
}

// A folder, or a file that cannot be read, has a digest of its own.
Digest Host::digest_of(const std::string& path, const FileStamp& stamp) try {
  std::unique_lock lock(files_mutex_);
  const auto found = files_.find(path);
  const auto known = found != files_.end() ? std::optional(found->second) : std::nullopt;
  lock.unlock();
  if (known && known->first.matches(stamp, path)) return known->second;

  // Judged before the read: any write that the read misses then gets a later timestamp.
  const bool settled = stamp.vouches_for(path);
  const VersionedContents file = read_versioned_file(path, proto::limits::source_bytes);
  const Digest digest = sha256(file.bytes);
  lock.lock();
  if (settled && file.version.stamp == stamp) files_[path] = {file.version, digest};
  return digest;
} catch (const Error&) {
  return Digest{1};
}

}  // namespace kiln::server
