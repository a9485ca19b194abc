#pragma once

#include "proto/source/source_set.hpp"

namespace kiln::test {

/// Adds or replaces one entry.
inline void put(proto::SourceSet& sources, const std::string& path, proto::SourceEntry entry) {
  proto::SourceEntries::Map entries = sources.entries.map();
  entries[path] = std::move(entry);
  sources.entries = proto::SourceEntries(std::move(entries));
}

}  // namespace kiln::test
