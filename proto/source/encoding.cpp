#include "proto/source/encoding.hpp"

#include <array>
#include <string_view>

namespace kiln::proto {
namespace {

constexpr char32_t replacement = 0xfffd;

void append_utf8(std::string& out, char32_t code) {
  constexpr std::array<char32_t, 4> leads = {0, 0xc0, 0xe0, 0xf0};
  unsigned followers = 0;
  for (const char32_t bound : {0x80U, 0x800U, 0x10000U}) followers += code >= bound ? 1 : 0;
  out += static_cast<char>(leads.at(followers) | code >> (6 * followers));
  while (followers-- > 0) out += static_cast<char>(0x80U | (code >> (6 * followers) & 0x3fU));
}

std::string from_utf16(std::string_view bytes, bool little_endian) {
  const auto unit_at = [&](std::size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) return replacement;
    const auto byte = [&](bool second) -> char32_t {
      return static_cast<unsigned char>(bytes[second ? at + 1 : at]);
    };
    return byte(little_endian) << 8U | byte(!little_endian);
  };
  std::string out;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    char32_t code = unit_at(at);
    if (code >> 10U == 0xd800 >> 10 && unit_at(at + 2) >> 10U == 0xdc00 >> 10) {
      at += 2;
      code = 0x10000 + ((code & 0x3ffU) << 10U | (unit_at(at) & 0x3ffU));
    } else if (code >> 11U == 0xd800 >> 11) {
      code = replacement;
    }
    append_utf8(out, code);
  }
  return out;
}

}  // namespace

std::string plain_text(std::string bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    bytes = from_utf16(bytes, bytes[0] == '\xff');
  // Tools that each add one leave several.
  std::size_t start = 0;
  while (std::string_view(bytes).substr(start).starts_with("\xef\xbb\xbf")) start += 3;
  bytes.erase(0, start);

  std::size_t end = bytes.find('\r');
  if (end == std::string::npos) return bytes;
  for (std::size_t at = end; at < bytes.size(); ++at) {
    const bool is_return = bytes[at] == '\r';
    if (!is_return || bytes[at + 1] != '\n') bytes[end++] = is_return ? '\n' : bytes[at];
  }
  bytes.resize(end);
  return bytes;
}

}  // namespace kiln::proto
