#include "base/file_version.hpp"

#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "base/descriptor.hpp"
#include "base/hash.hpp"

namespace kiln {
namespace {

// False if a write through a map can still leave the stamp as it is.
bool make_stamp_show_writes(int file) {
  // Asking where the file lies on disk writes it out first, and fails if there is no disk. It costs
  // nothing for a clean file. fdatasync waits for the journal even then, and neither that nor
  // sync_file_range reaches the pages under every overlay.
  fiemap query{};
  query.fm_length = 1;
  query.fm_flags = FIEMAP_FLAG_SYNC;
  if (::ioctl(file, FS_IOC_FIEMAP, &query) == 0) return true;

  // NFS writes a file out for every stat, and squashfs cannot be written.
  struct statfs system{};
  return ::fstatfs(file, &system) == 0 &&
         (system.f_type == NFS_SUPER_MAGIC || system.f_type == SQUASHFS_MAGIC);
}

Descriptor open_to_check(const std::string& path, int folder = AT_FDCWD) {
  return Descriptor(::openat(folder, path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

constexpr std::size_t checksum_piece = std::size_t{64} << 10U;

// `piece_at` gives so many bytes from an offset. The result is never 0.
std::uint64_t checksum_in_pieces(std::size_t size, const auto& piece_at) {
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < size; at += checksum_piece) {
    const std::string_view piece = piece_at(at, std::min(checksum_piece, size - at));
    sum = (sum * 0x100000001b3) ^ std::hash<std::string_view>()(piece);
  }
  return std::max<std::uint64_t>(sum, 1);
}

// What cannot be read counts as empty.
std::uint64_t checksum_of(const Descriptor& file, const FileStamp& stamp) {
  const auto size = static_cast<std::size_t>(stamp.size);
  // NOLINTNEXTLINE(*-avoid-c-arrays): a string would be filled with zeros first.
  const auto room = std::make_unique_for_overwrite<char[]>(std::min(checksum_piece, size));
  return checksum_in_pieces(size, [&](std::size_t at, std::size_t wanted) {
    std::size_t filled = 0;
    while (filled < wanted) {
      const ssize_t count = TEMP_FAILURE_RETRY(::pread(
          file.get(), room.get() + filled, wanted - filled, static_cast<off_t>(at + filled)));
      if (count <= 0) break;
      filled += static_cast<std::size_t>(count);
    }
    return std::string_view(room.get(), filled);
  });
}

}  // namespace

bool make_stamp_show_writes(const std::string& path) {
  return make_stamp_show_writes(open_to_check(path).get());
}

FileVersion FileVersion::of(const std::string& path) {
  const auto status = fresh_status(path, true);
  if (!status) return {};
  if (!S_ISREG(status->mode)) return {.stamp = status->stamp};
  const Descriptor file = open_to_check(path);
  return {.stamp = status->stamp,
          .checksum = make_stamp_show_writes(file.get()) ? 0 : checksum_of(file, status->stamp)};
}

bool FileVersion::has_its_contents(const std::string& path, int folder) const {
  return checksum == 0 || checksum_of(open_to_check(path, folder), stamp) == checksum;
}

bool FileVersion::is_at(const std::string& path) const {
  const auto now = stamp_of(path);
  return now ? matches(*now, path) : stamp == FileStamp();
}

VersionedContents read_versioned_file(const std::string& path, std::size_t limit) {
  bool stamp_is_enough = false;
  FileContents file =
      read_file(path, limit, [&](int opened) { stamp_is_enough = make_stamp_show_writes(opened); });
  const auto piece_at = [&](std::size_t at, std::size_t size) {
    return std::string_view(file.bytes).substr(at, size);
  };
  const std::uint64_t checksum =
      stamp_is_enough ? 0 : checksum_in_pieces(file.bytes.size(), piece_at);
  return {.bytes = std::move(file.bytes), .version = {.stamp = file.stamp, .checksum = checksum}};
}

std::uint64_t version_number(const std::string& path) {
  const auto status = fresh_status(path, true);
  if (!status) return 0;
  FileVersion version{.stamp = status->stamp};
  if (S_ISREG(status->mode)) version.checksum = checksum_of(open_to_check(path), version.stamp);
  return fnv1a({reinterpret_cast<const char*>(&version), sizeof version});
}

}  // namespace kiln
