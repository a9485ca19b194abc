#include "server/target/toolchain.hpp"

#include <algorithm>
#include <filesystem>
#include <thread>

#include "proto/wire/endpoint.hpp"
#include "server/installation.hpp"
#include "server/worker/channel.hpp"
#include "server/worker/program.hpp"

namespace kiln::server {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_file = std::size_t{1} << 30U;

// A stamp vouches for a file only if a later write is sure to change it.
void wait_until_settled(const std::string& path) {
  const auto deadline = proto::Clock::now() + std::chrono::seconds(3);
  for (auto stamp = proto::stamp_of(path); stamp && !stamp->is_settled();
       stamp = proto::stamp_of(path)) {
    // A time far in the future comes from another clock, and waiting will not reach it.
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    if (std::chrono::nanoseconds(stamp->changed_ns) > now || proto::Clock::now() > deadline) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

void add_file(Toolchain& toolchain, Hasher& hasher, const std::string& path) {
  proto::FileContents file = proto::read_file(path, largest_file);
  if (!file.stamp.is_settled()) {
    wait_until_settled(path);
    file = proto::read_file(path, largest_file);
  }
  hasher.add(file.bytes);
  toolchain.stamps[path] = file.stamp;
}

// pip compiles the wheels' Python files on the spot, so they differ from machine to machine.
bool is_python(const fs::path& path) {
  return path.extension() == ".py" || path.extension() == ".pyc";
}

void add_headers(Toolchain& toolchain, Hasher& hasher, const std::string& dir) {
  std::vector<std::string> paths;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(dir, fs::directory_options::follow_directory_symlink)) {
    std::error_code unreadable;
    if (entry.is_symlink(unreadable)) {
      const auto target = proto::real_path(entry.path());
      if (target && !proto::is_within(*target, dir)) toolchain.linked_headers.push_back(*target);
    }
    if (!entry.is_regular_file(unreadable)) continue;
    if (is_python(entry.path())) {
      toolchain.stamps[entry.path()] = proto::stamp_of(entry.path()).value_or(proto::FileStamp{});
    } else {
      paths.push_back(entry.path());
    }
  }
  std::ranges::sort(paths);
  hasher.add(paths.size());
  for (const std::string& path : paths)
    add_file(toolchain, hasher.add(path.substr(dir.size())), path);
}

}  // namespace

ToolchainPtr Toolchain::identify(const Toolkit& toolkit) try {
  auto toolchain = std::make_shared<Toolchain>();
  toolchain->toolkit = toolkit;
  wait_until_settled(toolkit.nvrtc);
  toolchain->stamps[toolkit.nvrtc] = proto::stamp_of(toolkit.nvrtc).value_or(proto::FileStamp{});
  WorkerProgram worker({"describe", toolkit.nvrtc, toolkit.builtins});

  Hasher hasher;
  hasher.add(proto::release()).add(proto::source_digest());
  add_file(*toolchain, hasher, toolkit.builtins);
  toolchain->include_dirs = toolkit.include_dirs;
  toolchain->include_dirs.insert(toolchain->include_dirs.begin(), installation().device_headers);
  std::string previous;
  for (const std::string& dir : toolchain->include_dirs) {
    if (!previous.empty() && proto::is_within(dir, previous)) {
      hasher.add(dir.substr(previous.size()));  // include/cccl was hashed with include.
    } else {
      add_headers(*toolchain, hasher, previous = dir);
    }
  }

  const auto compiler = unpack<orders::CompilerT>(worker.answer());
  if (!compiler.problem.empty()) throw Error(ErrorCode::internal, compiler.problem);
  if (compiler.build_id.empty()) add_file(*toolchain, hasher, toolkit.nvrtc);
  toolchain->identity = hasher.add(compiler.build_id).finish();
  toolchain->version = compiler.version;
  toolchain->capabilities = compiler.capabilities;
  toolchain->precompiles = compiler.precompiles;
  toolchain->confines = compiler.landlock_version > 0;
  return toolchain;
} catch (const std::exception& error) {
  throw Error(ErrorCode::internal, proto::concat("Cannot use ", toolkit.nvrtc, ": ", error.what()));
}

bool Toolchain::supports(const proto::Target& target) const {
  using Scope = proto::Target::Scope;
  if (target.scope == Scope::exact && version < 12000) return false;
  if (target.scope == Scope::family && version < 12090) return false;
  return std::ranges::find(capabilities, target.capability) != capabilities.end();
}

bool Toolchain::still_holds(std::span<const std::string> paths) const {
  return std::ranges::all_of(paths, [&](const std::string& path) {
    struct stat status{};
    const bool is_file = ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    const auto known = stamps.find(path);
    return known == stamps.end() ? !is_file
                                 : is_file && known->second == proto::FileStamp::of(status);
  });
}

}  // namespace kiln::server
