#include "server/daemon/toolchain/memo.hpp"

#include <unistd.h>

#include <set>

#include <kiln/error.hpp>

#include "base/text.hpp"
#include "proto/wire/endpoint.hpp"
#include "server/daemon/key/hasher.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

// Nothing if other contents could have the same seal.
std::optional<Digest> seal_of(std::string_view fact, const std::vector<std::string>& paths,
                              const FileVersions& versions) {
  Hasher hasher;
  hasher.add(proto::source_digest()).add(fact);  // Another build of Kiln may find another fact.
  bool names_a_mount = false;
  std::set<std::uint64_t> asked_devices;
  for (const std::string& path : paths) {
    const auto& [stamp, checksum] = versions.at(path);
    if (checksum != 0) return std::nullopt;
    if (stamp.mount == FileStamp::unknown_mount && asked_devices.insert(stamp.device).second &&
        !stamp.tells_images_apart(path))
      return std::nullopt;
    names_a_mount = names_a_mount || stamp.mount > FileStamp::unknown_mount;
    hasher.add(path).add(std::string_view(reinterpret_cast<const char*>(&stamp), sizeof stamp));
  }
  if (names_a_mount) hasher.add(read_file("/proc/sys/kernel/random/boot_id", 64).bytes);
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
  ::unlink(file.c_str());  // Writing would follow a link, and wait at a FIFO.
  write_file(file, concat(fact, as_text(*seal)));
} catch (const Error& error) {
  log::debug(error.what());  // The next start is only slower.
}

}  // namespace kiln::server
