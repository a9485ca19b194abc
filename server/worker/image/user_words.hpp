#pragma once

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

  bool operator()(std::string_view name);

 private:
  bool spells(std::string_view word);

  std::vector<std::string_view> texts_;
  std::unordered_map<std::string, bool> known_;
};

}  // namespace kiln::server
