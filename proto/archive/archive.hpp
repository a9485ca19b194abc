#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <string_view>

/// The file format of bundles and recordings. Numbers are little-endian.
///
///   offset  size
///        0     4  "KBUN" or "KREC"
///        4     4  format version: 2, whose requests and entries can name a compiler, or 1
///        8     8  the length of the file up to the end of its last block
///       16    32  checksum: from 32 zero bytes, SHA-256 of the checksum so far and each block in
///       turn 48        blocks: a 4-byte size, and a zstd frame of that size
///
/// A block unpacks to records: a 4-byte size, a 1-byte kind, and that many bytes. A recording grows
/// by writing a block and then the head, so it may have an unfinished block beyond its length.
namespace kiln::proto {

enum class ArchiveKind : std::uint8_t { bundle, recording };

struct Record {
  char kind = 0;
  std::string bytes;

  auto operator<=>(const Record&) const = default;
};

struct ArchiveHead {
  static constexpr std::size_t size = 48;

  std::uint64_t length = size;
  std::array<std::uint8_t, 32> checksum{};

  [[nodiscard]] std::string encode(ArchiveKind kind) const;

  /// Throws Error, naming `path`, unless `bytes` start with the head of such a file.
  static ArchiveHead decode(ArchiveKind kind, std::string_view bytes, const std::string& path);

  /// The bytes to append for `records`. This becomes the head of the file that has them.
  std::string add_block(std::span<const Record> records, int compression_level);

  bool operator==(const ArchiveHead&) const = default;
};

/// Checks the whole file, and only then gives `take` its records in order. Throws Error, naming the
/// file, if it is damaged or `take` throws.
void read_archive(ArchiveKind kind, const std::string& path,
                  const std::function<void(Record)>& take);

/// Whether the file starts as a bundle does, of any version.
bool is_bundle(const std::string& path);

/// The bytes of a bundle. They depend on nothing but the set of records.
std::string pack_bundle(std::set<Record> records);

}  // namespace kiln::proto
