#include "server/daemon/toolchain/memo.hpp"

#include <sys/vfs.h>

#include <algorithm>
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

// An image such as a squashfs can have fixed times, which are whole seconds. Another image can then
// be mounted in its place with the very same stamps.
bool stamps_vouch_for(const std::vector<std::string>& paths, const FileVersions& versions) {
  std::set<std::uint64_t> coarse_devices;
  return std::ranges::all_of(paths, [&](const std::string& path) {
    const auto& [stamp, checksum] = versions.at(path);
    return checksum == 0 && (!stamp.is_coarse() || !coarse_devices.insert(stamp.device).second ||
                             is_on_lustre(path));
  });
}

Digest seal_of(std::string_view fact, const std::vector<std::string>& paths,
               const FileVersions& versions) {
  Hasher hasher;
  hasher.add(fact);
  for (const std::string& path : paths) {
    const FileVersion& version = versions.at(path);
    hasher.add(path).add(std::string_view(reinterpret_cast<const char*>(&version), sizeof version));
  }
  return hasher.finish();
}

}  // namespace

std::optional<std::string> Memo::recall(const FileVersions& versions) const try {
  constexpr std::size_t max_bytes = 1024;
  if (!stamps_vouch_for(paths, versions)) return std::nullopt;
  const std::string bytes = read_own_file(file, max_bytes);
  std::string fact = bytes.substr(0, bytes.size() - sizeof(Digest));
  if (!bytes.ends_with(as_text(seal_of(fact, paths, versions)))) return std::nullopt;
  return fact;
} catch (const Error&) {
  return std::nullopt;
}

void Memo::keep(std::string_view fact, const FileVersions& versions) const try {
  if (file.empty() || !stamps_vouch_for(paths, versions)) return;
  make_private_folders(std::string(folder_of(file)));
  write_file(file, concat(fact, as_text(seal_of(fact, paths, versions))));
} catch (const Error& error) {
  log::debug(error.what());  // The next start is only slower.
}

}  // namespace kiln::server
