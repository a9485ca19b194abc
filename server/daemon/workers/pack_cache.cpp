#include "server/daemon/workers/pack_cache.hpp"

#include <algorithm>

#include "proto/worker/source_pack.hpp"
#include "server/daemon/key/key.hpp"

namespace kiln::server {

std::shared_ptr<const PackCache::Pack> PackCache::pack_for(const proto::SourceSet& sources) {
  constexpr std::size_t max_packs = 8;
  constexpr std::size_t max_bytes = std::size_t{64} << 20U;
  const proto::SourceEntry* main = sources.resolve(sources.main).entry;
  Hasher hasher;
  for (const auto& [path, entry] : sources.entries) {
    if (&entry != main) add_entry(hasher, path, entry);
  }
  const Digest digest = hasher.finish();

  std::unique_lock lock(mutex_);
  const auto known = std::ranges::find(packs_, digest, &Pack::digest);
  if (known != packs_.end()) {
    packs_.splice(packs_.begin(), packs_, known);
    return packs_.front();
  }
  lock.unlock();
  auto pack = std::make_shared<const Pack>(
      Pack{proto::pack_headers(sources), digest, sources.entries.text_bytes()});
  lock.lock();
  packs_.push_front(pack);
  std::size_t count = 0;
  std::size_t bytes = 0;
  packs_.remove_if(
      [&](const auto& kept) { return ++count > max_packs || (bytes += kept->bytes) > max_bytes; });
  return pack;
}

void PackCache::clear() {
  const std::scoped_lock lock(mutex_);
  packs_.clear();
}

}  // namespace kiln::server
