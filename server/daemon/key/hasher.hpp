#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "proto/source/source_set.hpp"

struct evp_md_ctx_st;

namespace kiln::server {

using Digest = proto::Contents::Digest;

/// For unordered containers.
struct DigestHash {
  std::size_t operator()(const Digest& digest) const {
    std::size_t hash = 0;
    std::memcpy(&hash, digest.data(), sizeof hash);
    return hash;
  }
};

Digest sha256(std::string_view bytes);

inline std::string_view as_text(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

inline const Digest& digest_of(const proto::Contents& contents) {
  return contents.digest(sha256);
}

/// SHA-256 of a sequence of fields. Each carries its length, so no two sequences hash alike.
class Hasher {
 public:
  Hasher();

  Hasher& add(std::string_view text);
  Hasher& add(std::uint64_t number);
  Hasher& add(const Digest& digest);
  Hasher& add(std::span<const std::string> texts);

  Digest finish();

 private:
  void update(const void* bytes, std::size_t size);
  void flush();

  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
  // Most fields are short, and a call of OpenSSL costs more than hashing one.
  std::array<char, 1024> pending_{};
  std::size_t pending_bytes_ = 0;
};

}  // namespace kiln::server
