#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "proto/wire/messages.hpp"

namespace kiln::proto {

/// Turns messages into frames for one connection. It sends a file's text once, so the frames must
/// be sent in the order in which they were made.
class Encoder {
 public:
  /// Throws Error if the frame would be over the limit.
  std::string frame(const Message& message);

  /// From now on it may use what that daemon says it knows.
  void adapt_to(const Welcome& welcome) { sends_new_texts_ = welcome.takes_new_texts; }

  /// What the other side holds, by the serial of the text or the list.
  struct SourceCache {
    std::unordered_map<std::uint64_t, std::uint32_t> by_serial;
    std::vector<std::weak_ptr<const Contents>> texts;
    std::unordered_set<std::uint64_t> used_once;  ///< Recent ones that it was not to keep.
    std::size_t bytes = 0;
    std::size_t next_look = 0;  ///< The weight at which to look for texts that are gone here.
    std::unordered_map<std::uint64_t, std::uint32_t> lists;
    std::size_t listed = 0;  ///< The entries of all those lists.
    bool stale = false;      ///< The two sides may disagree, so both must start afresh.
  };

 private:
  SourceCache cache_;
  bool sends_new_texts_ = false;
};

}  // namespace kiln::proto
