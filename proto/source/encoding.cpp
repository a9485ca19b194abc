#include "proto/source/encoding.hpp"

#include <iconv.h>

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "base/descriptor.hpp"

namespace kiln::proto {
namespace {

// A unit that is no character becomes U+FFFD.
std::string from_utf16(std::string bytes) {
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    throw system_error("The C library cannot convert a UTF-16 file to UTF-8");

  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  while (::iconv(converter, &from, &unread, &to, &room) == static_cast<std::size_t>(-1)) {
    constexpr std::string_view replacement = "\xef\xbf\xbd";
    const std::size_t unit = std::min<std::size_t>(unread, 2);
    to = std::ranges::copy(replacement, to).out;
    room -= replacement.size();
    from += unit;
    unread -= unit;
  }
  ::iconv_close(converter);
  text.resize(text.size() - room);
  return text;
}

}  // namespace

std::string plain_text(std::string bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
    bytes = from_utf16(std::move(bytes));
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
