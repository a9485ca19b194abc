#include "server/daemon/toolchain/toolchain.hpp"

#include <algorithm>
#include <future>

#include "base/text.hpp"
#include "proto/wire/endpoint.hpp"
#include "proto/worker/channel.hpp"
#include "proto/worker/toolchain_names.hpp"
#include "server/daemon/process/installation.hpp"
#include "server/daemon/toolchain/compiler_facts.hpp"
#include "server/daemon/toolchain/header_tree.hpp"

namespace kiln::server {
namespace {

struct HeaderWalk {
  std::string dir;
  std::future<HeaderTree> tree;
  std::vector<std::string> inner_dirs = {};  // The include folders within it, such as "/cccl".
};

// Side by side, and beside the caller's first hash, which waits for OpenSSL to set itself up.
std::vector<HeaderWalk> start_walks(const std::vector<std::string>& dirs, FolderWatch& watch) {
  std::vector<HeaderWalk> walks;
  for (const std::string& dir : dirs) {
    if (!walks.empty() && is_within(dir, walks.back().dir)) {
      walks.back().inner_dirs.push_back(dir.substr(walks.back().dir.size()));
    } else {
      walks.push_back(
          {dir, std::async(std::launch::async, HeaderTree::walk, dir, std::ref(watch))});
    }
  }
  return walks;
}

// Hashes the names of the headers that `walk` finds, and adds their paths to `files`.
void add_headers(Toolchain& toolchain, Hasher& hasher, HeaderWalk& walk,
                 std::vector<std::string>& files) {
  HeaderTree tree = walk.tree.get();
  const auto name_of = [&](std::string_view path) { return path.substr(walk.dir.size()); };
  const auto end_list = [&] { hasher.add("."); };  // No name is so spelled.
  hasher.add(walk.inner_dirs);
  toolchain.versions.reserve(toolchain.versions.size() + tree.files.size());
  for (auto& [path, stamp] : tree.files) {
    toolchain.versions[path] = {stamp};
    hasher.add(name_of(path));
    files.push_back(std::move(path));
  }
  end_list();
  for (const auto& [folder, stamp] : tree.folders) {  // <empty/../x.h> needs even an empty one.
    hasher.add(name_of(folder)).add(stamp == FileStamp() ? 0U : 1U);
  }
  end_list();
  for (const auto* links : {&tree.loops, &tree.folder_links}) {
    for (const auto& [link, target] : *links)
      hasher.add(name_of(link)).add(proto::fixed_name(toolchain.include_dirs, target));
    end_list();
  }
  toolchain.folder_stamps.merge(tree.folders);
  toolchain.loops.merge(tree.loops);
  std::ranges::move(tree.outside, std::back_inserter(toolchain.linked_headers));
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
  std::vector<HeaderWalk> walks = start_walks(toolchain->include_dirs, watch);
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
  for (HeaderWalk& walk : walks) add_headers(*toolchain, hasher, walk, files);
  hasher.add(digest_files(files, memo, toolchain->versions));
  add_second_names(hasher, files, toolchain->versions);

  const orders::CompilerT compiler = facts.take();
  toolchain->identity = hasher.add(compiler.build).finish();
  toolchain->version = compiler.version;
  toolchain->build = compiler.build;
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
  if (!proto::needs_real_names(include_dirs, job.options, job.aliases)) return identity;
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
