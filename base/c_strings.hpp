#pragma once

#include <span>
#include <string>
#include <vector>

namespace kiln {

/// Pointers into `words`, and then a null one, as exec(3) and other C interfaces take them.
inline std::vector<char*> c_strings(std::span<const std::string> words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace kiln
