#include "proto/archive/archive.hpp"

#include <openssl/sha.h>

#include <cstring>
#include <fstream>
#include <limits>
#include <vector>

#include <kiln/error.hpp>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/archive/compression.hpp"
#include "proto/values/limits.hpp"

namespace kiln::proto {
namespace {

using Size = std::uint32_t;

constexpr std::uint32_t format_version = 2;
constexpr std::size_t usual_block_bytes = 32 * limits::mebibyte;
constexpr int bundle_compression = 12;

std::string_view magic_of(ArchiveKind kind) {
  return kind == ArchiveKind::bundle ? "KBUN" : "KREC";
}

const char* name_of(ArchiveKind kind) {
  return kind == ArchiveKind::bundle ? "bundle" : "recording";
}

Error unusable(ArchiveKind kind, const std::string& path, std::string_view why) {
  return {ErrorCode::invalid_argument,
          concat("The ", name_of(kind), " ", path, " cannot be used: ", why)};
}

template <class T>
void put(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string_view take_bytes(std::string_view& rest, std::size_t count) {
  if (count > rest.size()) throw Error(ErrorCode::invalid_argument, "it is damaged.");
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

template <class T>
T take_value(std::string_view& rest) {
  T value{};
  std::memcpy(&value, take_bytes(rest, sizeof value).data(), sizeof value);
  return value;
}

void account_for(ArchiveHead& head, std::string_view frame) {
  std::string covered;
  put(covered, head.checksum);
  put(covered, static_cast<Size>(frame.size()));
  covered += frame;
  ::SHA256(reinterpret_cast<const std::uint8_t*>(covered.data()), covered.size(),
           head.checksum.data());
  head.length += sizeof(Size) + frame.size();
}

}  // namespace

std::string ArchiveHead::encode(ArchiveKind kind) const {
  std::string bytes(magic_of(kind));
  put(bytes, format_version);
  put(bytes, length);
  put(bytes, checksum);
  return bytes;
}

ArchiveHead ArchiveHead::decode(ArchiveKind kind, std::string_view bytes, const std::string& path) {
  if (!magic_of(kind).starts_with(bytes.substr(0, 4))) {
    throw unusable(kind, path, concat("it is damaged, or not a Kiln ", name_of(kind), "."));
  }
  if (bytes.size() < size) throw unusable(kind, path, "it is truncated.");
  bytes.remove_prefix(4);
  if (const auto version = take_value<std::uint32_t>(bytes);
      version == 0 || version > format_version) {
    throw unusable(kind, path,
                   concat("it has format version ", version, ", and this Kiln reads up to version ",
                          format_version, ". Upgrade Kiln, unless the file is damaged."));
  }
  ArchiveHead head;
  head.length = take_value<std::uint64_t>(bytes);
  head.checksum = take_value<decltype(checksum)>(bytes);
  return head;
}

std::string ArchiveHead::add_block(std::span<const Record> records, int compression_level) {
  std::string plain;
  for (const Record& record : records) {
    put(plain, static_cast<Size>(record.bytes.size()));
    plain += record.kind;
    plain += record.bytes;
  }
  const std::string frame = compress(plain, compression_level);
  account_for(*this, frame);
  std::string block;
  put(block, static_cast<Size>(frame.size()));
  return block + frame;
}

void read_archive(ArchiveKind kind, const std::string& path,
                  const std::function<void(Record)>& take) {
  const std::string file = read_file(path, std::numeric_limits<std::size_t>::max()).bytes;
  const ArchiveHead head = ArchiveHead::decode(kind, file, path);
  if (file.size() < head.length) {
    throw unusable(kind, path,
                   concat("it is truncated, to ", file.size(), " of ", head.length, " bytes."));
  }

  try {
    std::string_view rest = std::string_view(file).substr(ArchiveHead::size);
    std::vector<std::string_view> frames;
    ArchiveHead found;
    while (found.length < head.length) {
      const auto size = take_value<Size>(rest);
      account_for(found, frames.emplace_back(take_bytes(rest, size)));
    }
    if (found != head || (kind == ArchiveKind::bundle && !rest.empty())) {
      throw Error(ErrorCode::invalid_argument, "it is damaged, for its checksum does not match.");
    }

    for (const std::string_view frame : frames) {
      const std::string plain = decompress(frame);
      for (rest = plain; !rest.empty();) {
        const auto size = take_value<Size>(rest);
        const auto record_kind = take_value<char>(rest);
        take({.kind = record_kind, .bytes = std::string(take_bytes(rest, size))});
      }
    }
  } catch (const Error& error) {
    throw unusable(kind, path, error.what());
  }
}

bool is_bundle(const std::string& path) {
  std::string start(4, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == magic_of(ArchiveKind::bundle);
}

std::string pack_bundle(std::set<Record> records) {
  ArchiveHead head;
  std::string blocks;
  while (!records.empty()) {
    std::vector<Record> block;
    for (std::size_t bytes = 0; !records.empty() && bytes < usual_block_bytes;) {
      bytes += block.emplace_back(std::move(records.extract(records.begin()).value())).bytes.size();
    }
    blocks += head.add_block(block, bundle_compression);
  }
  return head.encode(ArchiveKind::bundle) + blocks;
}

}  // namespace kiln::proto
