#include "server/daemon/store/fleet/sealed_entry.hpp"

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include "base/text.hpp"
#include "proto/archive/compression.hpp"

namespace kiln::server {
namespace {

constexpr std::string_view sealed_magic("KSHR\1\0\0\0", 8);
constexpr int sealed_compression = 6;

Digest seal_of(const Digest& key, std::string_view bytes, std::string_view secret) {
  const std::string covered = concat(as_text(key), bytes);
  Digest seal{};
  if (::HMAC(::EVP_sha256(), secret.empty() ? "" : secret.data(), static_cast<int>(secret.size()),
             reinterpret_cast<const std::uint8_t*>(covered.data()), covered.size(), seal.data(),
             nullptr) == nullptr)
    throw Error(ErrorCode::internal, "OpenSSL cannot compute an HMAC.");
  return seal;
}

}  // namespace

std::string seal_entry(const Digest& key, const CachedArtifact& artifact, std::string_view secret) {
  const std::int64_t microseconds = artifact.compile_time.count();
  const std::string plain =
      concat(std::string_view(reinterpret_cast<const char*>(&microseconds), sizeof microseconds),
             artifact.bytes);
  std::string bytes = concat(sealed_magic, proto::compress(plain, sealed_compression));
  bytes += as_text(seal_of(key, bytes, secret));
  return bytes;
}

ArtifactPtr unseal_entry(const Digest& key, std::string_view bytes, std::string_view secret) try {
  if (!bytes.starts_with(sealed_magic) || bytes.size() < sealed_magic.size() + sizeof(Digest))
    return nullptr;
  const std::string_view sealed = bytes.substr(0, bytes.size() - sizeof(Digest));
  if (::CRYPTO_memcmp(seal_of(key, sealed, secret).data(), &bytes[sealed.size()], sizeof(Digest)) !=
      0)
    return nullptr;

  std::string plain = proto::decompress(sealed.substr(sealed_magic.size()));
  std::int64_t microseconds = 0;
  plain.erase(0, plain.copy(reinterpret_cast<char*>(&microseconds), sizeof microseconds));
  const proto::Artifact artifact = proto::decode_artifact(plain);
  return make_cached(artifact, std::move(plain), std::chrono::microseconds(microseconds));
} catch (const Error&) {
  return nullptr;
}

}  // namespace kiln::server
