#include "server/key/key.hpp"

namespace kiln::server {

Digest request_digest(const Job& job) {
  Hasher hasher;
  hasher.add(job.target.name()).add(job.features.names()).add(job.options).add(job.kernels);
  hasher.add(job.sources.main).add(job.sources.include_dirs).add(job.sources.entries.size());
  for (const auto& [path, entry] : job.sources.entries) add_entry(hasher, path, entry);
  return hasher.finish();
}

Digest make_key(const Job& job, const Digest& builder) {
  return Hasher().add(request_digest(job)).add(builder).finish();
}

void add_entry(Hasher& hasher, std::string_view path, const proto::SourceEntry& entry) {
  hasher.add(path).add(entry.link).add(entry.contents ? digest_of(*entry.contents) : Digest{});
}

}  // namespace kiln::server
