#include "server/worker/pause/identifiers.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/hash.hpp"
#include "server/worker/pause/heap.hpp"

namespace kiln::server {
namespace {

bool starts_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool continues_name(char c) {
  return starts_name(c) || (c >= '0' && c <= '9') || c == '_';
}

}  // namespace

// The compiler's symbol table has each identifier that was ever looked up, as a C string on an
// 8-byte boundary. NVIDIA does not document that, so it is trusted only for the releases that the
// tests cover. Names with a leading underscore are left out.
std::vector<std::uint64_t> identifiers_met(int nvrtc_version) {
  if (nvrtc_version < 12090 || nvrtc_version > 13050) return {};
  const std::span<const std::uintptr_t> heap = heap_words();
  const std::size_t length = heap.size_bytes();
  const std::string_view bytes(reinterpret_cast<const char*>(heap.data()), length);
  std::vector<std::uint64_t> hashes;
  // Small integers look like short names, and come by the million.
  std::vector<std::uint64_t> recent(std::size_t{1} << 14U);
  for (std::size_t start = 0, end = 0; start < length; start += 8) {
    if (!starts_name(bytes[start])) continue;
    end = std::max(end, start);
    while (end < length && continues_name(bytes[end])) ++end;
    if (end == length || bytes[end] != '\0') continue;
    const std::uint64_t hash = fnv1a(bytes.substr(start, end - start));
    if (std::exchange(recent[hash % recent.size()], hash) != hash) hashes.push_back(hash);
  }
  std::ranges::sort(hashes);
  hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
  return hashes;
}

}  // namespace kiln::server
