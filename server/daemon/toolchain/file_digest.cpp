#include "server/daemon/toolchain/file_digest.hpp"

#include <fstream>
#include <thread>

#include "base/descriptor.hpp"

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
  for (const std::string& path : paths) {
    if (!versions.contains(path)) versions[path] = {stamp_of(path).value_or(FileStamp())};
  }
  Digest digest{};
  if (const auto known = Memo{memo, paths}.recall(versions)) {
    known->copy(reinterpret_cast<char*>(digest.data()), digest.size());
    return digest;
  }

  Hasher hasher;
  bool were_settled = true;
  // Once malloc has freed a block of 128 KiB or more, it keeps more in each thread's heap.
  std::string piece(std::size_t{64} << 10U, '\0');
  for (const std::string& path : paths) {
    wait_until_settled(path);
    const FileVersion& version = versions[path] = FileVersion::of(path);
    were_settled = were_settled && version.stamp.is_settled();
    add_file(hasher, path, piece);
  }
  digest = hasher.finish();
  if (were_settled) Memo{memo, paths}.keep(as_text(digest), versions);
  return digest;
}

}  // namespace kiln::server
