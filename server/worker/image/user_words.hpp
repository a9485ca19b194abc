#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "proto/source/source_set.hpp"

namespace kiln::server {

/// Tells whether a request's own text can have made a name, by spelling it or by pasting two words.
/// It searches only when asked, since most names need no asking.
class UserWords {
 public:
  /// Both must outlive it. A copy of CCCL among `files` is not the user's.
  UserWords(const proto::SourceEntries& files, std::span<const std::string> options);

  /// From what `hashes` gave for any number of texts.
  explicit UserWords(std::vector<std::uint32_t> hashes);

  bool operator()(std::string_view name);

  /// All that it knows of the files and options, as an artifact's Outline has it.
  [[nodiscard]] std::vector<std::uint32_t> hashes() const;

 private:
  bool spells(std::string_view word);

  std::vector<std::string_view> texts_;
  std::vector<std::uint32_t> hashes_;  // Sorted.
  std::unordered_map<std::string, bool> known_;
};

}  // namespace kiln::server
