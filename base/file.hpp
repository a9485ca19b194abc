#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace kiln {

/// What tells one version of a file from the next. A user can restore the mtime, not the ctime.
/// It can miss a write through a memory map, which a FileVersion does not.
struct FileStamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::int64_t size = 0;
  std::int64_t modified_ns = 0;
  std::int64_t changed_ns = 0;

  /// The files of an image can have fixed times, and the next image that is mounted in its place
  /// can then have the very same stamps. So for times that could be fixed, this is a number that no
  /// other mount has had since boot. Otherwise it is 0.
  std::uint64_t mount = 0;
  static constexpr std::uint64_t unknown_mount = 1;  ///< Before Linux 6.8.

  /// Whether the file system seems to keep whole seconds only.
  [[nodiscard]] bool is_coarse() const;

  /// False while the file is so fresh that another write could leave the same timestamps.
  [[nodiscard]] bool is_settled() const;

  /// False if a file of another image, mounted at `path`, could have this very stamp.
  [[nodiscard]] bool tells_images_apart(const std::string& path) const;

  /// Whether this process will see any later change at `path` as another stamp.
  [[nodiscard]] bool vouches_for(const std::string& path) const;

  bool operator==(const FileStamp&) const = default;
};

struct FileStatus {
  FileStamp stamp;
  mode_t mode = 0;
  uid_t owner = 0;
  bool has_hard_links = false;
  bool is_mount_root = false;
};

/// As `stat` or `lstat`, but never from the cache of a network file system, which can hide another
/// machine's edit for a minute. Nothing, with `errno` set, if it fails.
std::optional<FileStatus> fresh_status(const std::string& path, bool follows_links,
                                       int folder = AT_FDCWD);

/// Follows links, and is as fresh. Nothing if there is no such file.
std::optional<FileStamp> stamp_of(const std::string& path);

struct FileContents {
  std::string bytes;
  FileStamp stamp;  ///< From before the read, so a write during it shows as a later change.
  uid_t owner = 0;
};

/// Reads a regular file of at most `limit` bytes. Throws Error for anything else; never blocks on
/// a FIFO or a device. `before_reading` is given the open file, once its stamp has been taken.
FileContents read_file(const std::string& path, std::size_t limit,
                       const std::function<void(int)>& before_reading = {});

/// The same, and the file must be this user's or root's. Anyone can compute a checksum.
std::string read_own_file(const std::string& path, std::size_t limit);

/// Creates or replaces a file, with `mode` less the umask.
void write_file(const std::string& path, std::string_view bytes, mode_t mode = 0600);

/// Writes a file for others to read too, so that a reader finds the old one or the whole new one.
/// What is not a regular file, such as /dev/null, is written in place.
void replace_file(const std::string& path, std::string_view bytes);

/// Creates a folder and its parents, each new one for this user alone.
void make_private_folders(const std::string& path);

/// Absolute, with no link, `.` or `..`. Nothing, with `errno` set, if the path does not resolve.
std::optional<std::string> real_path(const std::string& path);

/// Absolute and normalised, with links resolved as far as the path exists.
std::string absolute_path(const std::string& path);

/// "a/b" for "a/b/c", "/" for "/c", and "" for "c".
std::string_view folder_of(std::string_view path);
std::string_view file_name_of(std::string_view path);
std::string join_path(std::string_view folder, std::string_view name);

/// Drops `.` and `..` by the text alone.
std::string normal_path(std::string_view path);

/// Whether `path` is `folder` or lies under it, by the text alone.
bool is_within(std::string_view path, std::string_view folder);

}  // namespace kiln
