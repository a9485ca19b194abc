#include "server/cache/entry_file.hpp"

#include "proto/text.hpp"

namespace kiln::server {
namespace {

using namespace std::string_view_literals;

std::string_view as_text(const Digest& digest) {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

std::string header_for(const Digest& key) {
  return proto::concat("KENT\1\0\0\0"sv, as_text(key));
}

}  // namespace

std::string encode_entry(const Digest& key, const CachedArtifact& artifact) {
  std::string bytes = header_for(key) + artifact.bytes;
  bytes += as_text(sha256(bytes));
  return bytes;
}

ArtifactPtr decode_entry(const Digest& key, std::string_view bytes) {
  const std::string header = header_for(key);
  if (bytes.size() < header.size() + sizeof(Digest) || !bytes.starts_with(header)) return nullptr;
  const std::string_view covered = bytes.substr(0, bytes.size() - sizeof(Digest));
  if (!bytes.ends_with(as_text(sha256(covered)))) return nullptr;

  try {
    std::string payload(covered.substr(header.size()));
    const proto::Artifact artifact = proto::decode_artifact(payload);
    return make_cached(artifact, std::move(payload));
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace kiln::server
