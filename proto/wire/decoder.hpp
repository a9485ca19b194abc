#pragma once

#include <string_view>
#include <vector>

#include "proto/wire/messages.hpp"

namespace kiln::proto {

/// Turns the payloads of one connection's frames, in order, into messages.
class Decoder {
 public:
  /// Verifies `payload` first. After an Error the connection is of no further use.
  Message message(std::string_view payload);

  /// About how much memory the source cache take.
  [[nodiscard]] std::size_t held_bytes() const;

  /// Changes whenever the source cache are emptied.
  [[nodiscard]] std::uint64_t generation() const { return cache_.generation; }

  /// The file texts, and the lists of entries, that the other side has sent.
  struct SourceCache {
    std::uint64_t generation = 0;
    std::vector<ContentsPtr> texts = {};
    std::size_t bytes = 0;
    std::vector<SourceEntries> lists = {};
    std::size_t listed = 0;      ///< The entries of all those lists.
    std::size_t name_bytes = 0;  ///< In their paths and links.
  };

 private:
  SourceCache cache_;
};

}  // namespace kiln::proto
