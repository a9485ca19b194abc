#include "server/worker/tools/pch_identifiers.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/hash.hpp"

namespace kiln::server {
namespace {

bool starts_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool continues_name(char c) {
  return starts_name(c) || (c >= '0' && c <= '9') || c == '_';
}

}  // namespace

// The file is an image of the compiler's heap. The symbol table in it has each identifier that was
// ever looked up, as a C string on an 8-byte boundary. NVIDIA does not document that, so it is
// trusted only for the releases that the tests cover. Names with a leading underscore are left out.
std::vector<std::uint64_t> identifiers_in_pch(int file, int nvrtc_version) {
  const off_t size = ::lseek(file, 0, SEEK_END);
  if (nvrtc_version < 12090 || nvrtc_version > 13050 || size <= 0) return {};
  const auto length = static_cast<std::size_t>(size);
  // Left mapped: the worker is about to exit.
  const void* image = ::mmap(nullptr, length, PROT_READ, MAP_PRIVATE | MAP_POPULATE, file, 0);
  if (image == MAP_FAILED) return {};

  const std::string_view bytes(static_cast<const char*>(image), length);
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
