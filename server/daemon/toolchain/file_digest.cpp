#include "server/daemon/toolchain/file_digest.hpp"

#include <fstream>
#include <optional>
#include <thread>

#include "base/descriptor.hpp"
#include "server/daemon/process/log.hpp"

namespace kiln::server {
namespace {

// In pieces, since fresh memory for one of nvcc's programs costs more than hashing it.
void add_file(Hasher& hasher, const std::string& path, std::string& piece) {
  std::ifstream file(path, std::ios::binary);
  while (file) {
    file.read(piece.data(), std::ssize(piece));
    hasher.add(std::string_view(piece.data(), static_cast<std::size_t>(file.gcount())));
  }
  if (!file.eof()) throw system_error("Cannot read " + path);
}

// A memo is a digest and its seal, which covers that digest and the stamps that it holds for.
Digest seal_of(const Digest& digest, const std::vector<std::string>& paths,
               const FileVersions& versions) {
  Hasher hasher;
  hasher.add(digest);
  for (const std::string& path : paths) {
    const FileVersion& version = versions.at(path);
    hasher.add(path).add(std::string_view(reinterpret_cast<const char*>(&version), sizeof version));
  }
  return hasher.finish();
}

std::optional<Digest> recall(const std::vector<std::string>& paths, const std::string& memo,
                             FileVersions& versions) try {
  const std::string bytes = read_own_file(memo, 2 * sizeof(Digest));
  Digest digest{};
  bytes.copy(reinterpret_cast<char*>(digest.data()), digest.size());
  for (const std::string& path : paths) versions[path] = {stamp_of(path).value_or(FileStamp())};
  return bytes.ends_with(as_text(seal_of(digest, paths, versions))) ? std::optional(digest)
                                                                    : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

void wait_until_settled(const std::string& path) {
  const auto deadline = Clock::now() + std::chrono::seconds(3);
  for (auto stamp = stamp_of(path); stamp && !stamp->is_settled(); stamp = stamp_of(path)) {
    // A time far in the future comes from another clock, and waiting will not reach it.
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    if (std::chrono::nanoseconds(stamp->changed_ns) > now || Clock::now() > deadline) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

Digest digest_files(const std::vector<std::string>& paths, const std::string& memo,
                    FileVersions& versions) {
  if (const auto known = recall(paths, memo, versions)) return *known;

  Hasher hasher;
  bool stamps_vouch = true;
  std::string piece(std::size_t{256} << 10U, '\0');
  for (const std::string& path : paths) {
    wait_until_settled(path);
    const FileVersion& version = versions[path] = FileVersion::of(path);
    stamps_vouch = stamps_vouch && version.stamp.is_settled() && version.checksum == 0;
    add_file(hasher, path, piece);
  }
  const Digest digest = hasher.finish();

  try {
    if (memo.empty() || !stamps_vouch) return digest;
    make_private_folders(std::string(folder_of(memo)));
    write_file(memo, concat(as_text(digest), as_text(seal_of(digest, paths, versions))));
  } catch (const Error& error) {
    log::debug(error.what());  // The next start is only slower.
  }
  return digest;
}

}  // namespace kiln::server
