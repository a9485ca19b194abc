#include "server/daemon/toolchain/memo.hpp"

#include <sys/vfs.h>

#include <set>

#include <kiln/error.hpp>

#include "base/text.hpp"
#include "server/daemon/key/hasher.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

// It keeps whole seconds, but real ones.
bool is_on_lustre(const std::string& path) {
  constexpr auto lustre = 0x0bd00bd0;
  struct statfs system{};
  return ::statfs(path.c_str(), &system) == 0 && system.f_type == lustre;
}

// Nothing if other contents could have the same seal.
std::optional<Digest> seal_of(std::string_view fact, const std::vector<std::string>& paths,
                              const FileVersions& versions) {
  Hasher hasher;
  hasher.add(fact);
  std::set<std::uint64_t> coarse_devices;
  for (const std::string& path : paths) {
    const auto& [stamp, checksum] = versions.at(path);
    if (checksum != 0) return std::nullopt;
    hasher.add(path).add(std::string_view(reinterpret_cast<const char*>(&stamp), sizeof stamp));
    // An image can have fixed times, which are whole seconds. Another image that is mounted in its
    // place can then have the very same stamps.
    if (stamp.is_coarse() && coarse_devices.insert(stamp.device).second && !is_on_lustre(path)) {
      const std::uint64_t mount = unique_mount_id(path);
      if (mount == 0) return std::nullopt;
      hasher.add(read_file("/proc/sys/kernel/random/boot_id", 64).bytes).add(mount);
    }
  }
  return hasher.finish();
}

}  // namespace

std::optional<std::string> Memo::recall(const FileVersions& versions) const try {
  constexpr std::size_t max_bytes = 1024;
  const std::string bytes = read_own_file(file, max_bytes);
  std::string fact = bytes.substr(0, bytes.size() - sizeof(Digest));
  const auto seal = seal_of(fact, paths, versions);
  if (!seal || !bytes.ends_with(as_text(*seal))) return std::nullopt;
  return fact;
} catch (const Error&) {
  return std::nullopt;
}

void Memo::keep(std::string_view fact, const FileVersions& versions) const try {
  const auto seal = seal_of(fact, paths, versions);
  if (file.empty() || !seal) return;
  make_private_folders(std::string(folder_of(file)));
  write_file(file, concat(fact, as_text(*seal)));
} catch (const Error& error) {
  log::debug(error.what());  // The next start is only slower.
}

}  // namespace kiln::server
