#pragma once

#include "base/file.hpp"

namespace kiln {

/// What shows any later change to a file.
///
/// A write through a shared memory map changes the stamp only if it faults, which a page that is
/// dirty does not. So taking a version has the kernel write the file's dirty pages out, and protect
/// them again. Where it cannot, as on tmpfs, the version has a checksum of the contents.
struct FileVersion {
  FileStamp stamp;
  std::uint64_t checksum = 0;  ///< 0 if the stamp is enough.

  /// Follows links. Take it before reading the file. Its stamp is empty if there is no such file.
  static FileVersion of(const std::string& path);

  /// Whether the file, whose stamp the caller has just taken, is still this version.
  [[nodiscard]] bool matches(const FileStamp& now, const std::string& path) const {
    return now == stamp && has_its_contents(path);
  }

  /// The same for a path whose links are followed.
  [[nodiscard]] bool is_at(const std::string& path) const;

  /// The same for a file that has just been seen to have the stamp.
  [[nodiscard]] bool has_its_contents(const std::string& path, int folder = AT_FDCWD) const;

  bool operator==(const FileVersion&) const = default;
};

/// Has the kernel protect the file's pages again. False if a version would need a checksum.
bool make_stamp_show_writes(const std::string& path);

struct VersionedContents {
  std::string bytes;
  FileVersion version;
};

/// As `read_file`.
VersionedContents read_versioned_file(const std::string& path, std::size_t limit);

/// One number for a file's stamp and contents, or 0 if there is no such file. It only reads, so a
/// confined process can take it too.
std::uint64_t version_number(const std::string& path);

}  // namespace kiln
