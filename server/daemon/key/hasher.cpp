#include "server/daemon/key/hasher.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <utility>

#include <kiln/error.hpp>

namespace kiln::server {
namespace {

// Fetched once: OpenSSL 3 otherwise searches its providers on every use.
const EVP_MD* algorithm() {
  static const EVP_MD* const found = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return found;
}

void check(int result) {
  if (result != 1) throw Error(ErrorCode::internal, "OpenSSL failed to compute SHA-256.");
}

}  // namespace

Digest sha256(std::string_view bytes) {
  Digest digest{};
  check(EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, algorithm(), nullptr));
  return digest;
}

Hasher::Hasher() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  check(context_ ? EVP_DigestInit_ex(context_.get(), algorithm(), nullptr) : 0);
}

Hasher& Hasher::add(std::string_view text) {
  add(text.size());
  update(text.data(), text.size());
  return *this;
}

Hasher& Hasher::add(std::uint64_t number) {
  update(&number, sizeof number);
  return *this;
}

Hasher& Hasher::add(const Digest& digest) {
  update(digest.data(), digest.size());
  return *this;
}

Hasher& Hasher::add(std::span<const std::string> texts) {
  add(texts.size());
  for (const std::string& text : texts) add(text);
  return *this;
}

Digest Hasher::finish() {
  flush();
  Digest digest{};
  check(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr));
  return digest;
}

void Hasher::update(const void* bytes, std::size_t size) {
  if (size > pending_.size() - pending_bytes_) flush();
  if (size > pending_.size()) return check(EVP_DigestUpdate(context_.get(), bytes, size));
  std::copy_n(static_cast<const char*>(bytes), size, pending_.data() + pending_bytes_);
  pending_bytes_ += size;
}

void Hasher::flush() {
  check(EVP_DigestUpdate(context_.get(), pending_.data(), std::exchange(pending_bytes_, 0)));
}

}  // namespace kiln::server
