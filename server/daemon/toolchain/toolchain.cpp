#include "server/daemon/toolchain/toolchain.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "proto/wire/endpoint.hpp"
#include "proto/worker/channel.hpp"
#include "server/daemon/process/installation.hpp"
#include "server/daemon/toolchain/compiler_facts.hpp"

namespace kiln::server {
namespace {

namespace fs = std::filesystem;

// pip compiles the wheels' Python files on the spot, so they differ from machine to machine.
bool is_bytecode(const fs::path& path) {
  return path.extension() == ".pyc";
}

// `inner_links` gains a link to a folder within `dir`, from which `..` leads elsewhere.
void add_link(Toolchain& toolchain, const std::string& link, const std::string& dir,
              std::map<std::string, std::string>& inner_links, FolderWatch& watch) {
  watch.add_way_to(link);
  const auto target = real_path(link);
  if (!target) {
    toolchain.folder_stamps[link] = {};
  } else if (!is_within(*target, dir)) {
    toolchain.linked_headers.push_back(*target);
  } else if (fs::is_directory(*target)) {
    inner_links[link] = *target;
  }
}

// Hashes the names of the headers under `dir`, and adds their paths to `files`.
void add_headers(Toolchain& toolchain, Hasher& hasher, const std::string& dir,
                 std::vector<std::string>& files, FolderWatch& watch) {
  std::vector<std::string> above;
  const auto enters = [&](const std::string& folder, int depth) {
    watch.add(folder);
    const FileStamp stamp = toolchain.folder_stamps[folder] =
        stamp_of(folder).value_or(FileStamp());
    above.resize(static_cast<std::size_t>(depth));
    for (const std::string& earlier : above) {
      const FileStamp& other = toolchain.folder_stamps.at(earlier);
      if (other.device != stamp.device || other.inode != stamp.inode) continue;
      toolchain.loops[folder] = earlier;
      return false;
    }
    above.push_back(folder);
    return true;
  };
  watch.add_way_to(dir);
  enters(dir, 0);
  std::vector<std::string> paths;
  std::map<std::string, std::string> inner_links;
  for (fs::recursive_directory_iterator walk(dir, fs::directory_options::follow_directory_symlink);
       walk != fs::end(walk); ++walk) {
    const fs::directory_entry& entry = *walk;
    std::error_code unreadable;
    if (entry.is_symlink(unreadable)) add_link(toolchain, entry.path(), dir, inner_links, watch);
    if (entry.is_directory(unreadable) && !enters(entry.path(), walk.depth() + 1))
      walk.disable_recursion_pending();
    if (!entry.is_regular_file(unreadable)) continue;
    if (is_bytecode(entry.path())) {
      toolchain.versions[entry.path()] = {stamp_of(entry.path()).value_or(FileStamp{})};
    } else {
      paths.push_back(entry.path());
    }
  }
  std::ranges::sort(paths);
  hasher.add(paths.size());
  for (std::string& path : paths)
    hasher.add(files.emplace_back(std::move(path)).substr(dir.size()));
  for (const auto& [folder, earlier] : toolchain.loops) {
    if (is_within(folder, dir))
      hasher.add(folder.substr(dir.size())).add(earlier.substr(dir.size()));
  }
  for (const auto& [link, target] : inner_links)
    hasher.add(link.substr(dir.size())).add(target.substr(dir.size()));
}

// `#pragma once` tells two names of one file from two equal files.
void add_second_names(Hasher& hasher, const std::vector<std::string>& files,
                      const FileVersions& versions) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t> first_names;
  for (std::size_t i = 0; i < files.size(); ++i) {
    const FileStamp& stamp = versions.at(files[i]).stamp;
    const auto [first, is_new] = first_names.try_emplace({stamp.device, stamp.inode}, i);
    if (!is_new) hasher.add(i).add(first->second);
  }
}

// The name that the walk over the headers has for `path`.
std::string without_loops(const Toolchain& toolchain, const std::string& path) {
  for (const auto& [folder, earlier] : toolchain.loops) {
    if (is_within(path, folder))
      return without_loops(toolchain, earlier + path.substr(folder.size()));
  }
  return path;
}

std::string problem_of_linker(const Toolchain& toolchain, const orders::CompilerT& compiler) {
  const int major = toolchain.version / 1000;
  const std::string install =
      concat("Install it with `pip install 'nvidia-nvjitlink", major == 12 ? "-cu12" : "",
             ">=", toolchain.name(), ",<", major + 1, "'`, or with a CUDA toolkit.");
  if (toolchain.toolkit.linker.empty())
    return concat("The daemon has no nvJitLink beside NVRTC ", toolchain.name(), ". ", install);
  if (!compiler.linker_problem.empty())
    return concat("The daemon cannot use nvJitLink: ", compiler.linker_problem, ". ", install);
  if (compiler.linker_version != 0 && compiler.linker_version < toolchain.version) {
    return concat("Linking needs an nvJitLink that is as new as NVRTC ", toolchain.name(), ", and ",
                  toolchain.toolkit.linker, " is ",
                  proto::cuda_version_name(compiler.linker_version), ". ", install);
  }
  return {};
}

void identify_linker(Toolchain& toolchain, const orders::CompilerT& compiler,
                     const std::string& memo) {
  Hasher hasher;
  hasher.add(toolchain.identity).add(compiler.linker_id);
  if (const std::string& runtime = toolchain.toolkit.device_runtime; !runtime.empty()) {
    hasher.add(digest_files({runtime}, memo.empty() ? "" : memo + "-runtime", toolchain.versions));
  }
  toolchain.link_identity = hasher.finish();
  toolchain.linker_problem = problem_of_linker(toolchain, compiler);
}

}  // namespace

ToolchainPtr Toolchain::identify(const Toolkit& toolkit, const std::string& memo_folder,
                                 FolderWatch& watch) try {
  auto toolchain = std::make_shared<Toolchain>();
  toolchain->toolkit = toolkit;
  toolchain->include_dirs = toolkit.include_dirs;
  toolchain->include_dirs.insert(toolchain->include_dirs.begin(), installation().device_headers);
  const std::string memo =
      memo_folder.empty()
          ? ""
          : join_path(memo_folder,
                      to_hex(Hasher().add(toolchain->include_dirs).add(toolkit.nvrtc).finish()));
  if (!memo.empty()) toolchain->memo_of_facts = memo + "-compiler";
  CompilerFacts facts(toolkit, toolchain->memo_of_facts);
  toolchain->versions = facts.versions();

  Hasher hasher;
  hasher.add(proto::release()).add(proto::source_digest());
  std::vector<std::string> files = {toolkit.builtins};
  for (const std::string& dir : toolkit.include_dirs) {
    const FileStamp stamp = stamp_of(dir).value_or(FileStamp());
    toolchain->toolkit_folders.insert(toolchain->toolkit_folders.end(),
                                      {stamp.device, stamp.inode});
  }
  std::string previous;
  for (const std::string& dir : toolchain->include_dirs) {
    if (!previous.empty() && is_within(dir, previous)) {
      hasher.add(dir.substr(previous.size()));  // include/cccl was hashed with include.
    } else {
      add_headers(*toolchain, hasher, previous = dir, files, watch);
    }
  }

  for (const std::string& file : files)
    toolchain->versions[file] = {watch.add_other_names_of(file)};
  hasher.add(digest_files(files, memo, toolchain->versions));
  add_second_names(hasher, files, toolchain->versions);

  const orders::CompilerT compiler = facts.take();
  toolchain->identity = hasher.add(compiler.build_id).finish();
  toolchain->version = compiler.version;
  toolchain->build = concat(compiler.build_id, '+', compiler.builtins_id);
  toolchain->capabilities = compiler.capabilities;
  identify_linker(*toolchain, compiler, memo);
  return toolchain;
} catch (const Error& error) {
  throw Error(error.code(), concat("Cannot use ", toolkit.nvrtc, ": ", error.what()));
} catch (const std::exception& error) {
  throw Error(ErrorCode::internal, concat("Cannot use ", toolkit.nvrtc, ": ", error.what()));
}

Digest Toolchain::identity_for(const JobSummary& job) const {
  if (job.switches.is_link) return link_identity;
  if (!proto::has_debug_information(job.options)) return identity;
  return Hasher().add(identity).add(include_dirs).finish();
}

bool Toolchain::supports(const proto::Target& target) const {
  using Scope = proto::Target::Scope;
  if (target.scope == Scope::exact && version < 12000) return false;
  if (target.scope == Scope::family && version < 12090) return false;
  return std::ranges::find(capabilities, target.capability) != capabilities.end();
}

bool Toolchain::is_current() const {
  const auto is_unchanged = [](const auto& file) {
    return stamp_of(file.first).value_or(FileStamp()) == file.second;
  };
  return std::ranges::all_of(folder_stamps, is_unchanged) &&
         std::ranges::all_of(versions,
                             [](const auto& file) { return file.second.is_at(file.first); });
}

void Toolchain::require_unchanged(std::span<const std::string> paths) const {
  for (const std::string& path : paths) {
    const auto status = fresh_status(path, true);
    const bool is_file = status && S_ISREG(status->mode);
    const auto known = versions.find(without_loops(*this, path));
    if (known == versions.end() ? is_file : !is_file || !known->second.matches(status->stamp, path))
      throw ToolchainChanged();
  }
}

}  // namespace kiln::server
