#include "server/daemon/store/local/entry_file.hpp"

#include "base/text.hpp"

namespace kiln::server {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view magic_and_version = "KENT\1\0\0\0"sv;
constexpr std::size_t header_bytes = magic_and_version.size() + sizeof(Digest);

bool is_whole(std::string_view bytes) {
  return bytes.size() >= header_bytes + sizeof(Digest) &&
         bytes.ends_with(as_text(sha256(bytes.substr(0, bytes.size() - sizeof(Digest)))));
}

}  // namespace

std::string encode_entry(const Digest& key, const Entry& entry) {
  std::string bytes =
      concat(magic_and_version, as_text(key), pack_entry(entry, entry.artifact->compile_time));
  bytes += as_text(sha256(bytes));
  return bytes;
}

std::optional<Entry> decode_entry(const Digest& key, std::string_view bytes) try {
  if (!bytes.starts_with(concat(magic_and_version, as_text(key))) || !is_whole(bytes))
    return std::nullopt;
  return unpack_entry(bytes.substr(header_bytes, bytes.size() - header_bytes - sizeof(Digest)));
} catch (const Error&) {
  return std::nullopt;
}

bool is_from_a_later_release(std::string_view bytes) {
  return !bytes.starts_with(magic_and_version) && is_whole(bytes);
}

}  // namespace kiln::server
