#include "proto/values/flags.hpp"

#include "base/text.hpp"

namespace kiln::proto {

std::string Flag::written() const {
  return words.size() > 1 ? concat(words[0], ' ', words[1]) : words[0];
}

std::vector<Flag> parse_flags(std::span<const std::string> words, const FlagSyntax& syntax) {
  std::vector<Flag> flags;
  while (!words.empty()) {
    const std::string& word = words.front();
    Flag flag{.name = word.substr(0, word.find('=')), .value = {}, .words = words.first(1)};
    if (syntax.has_value_attached && flag.name.size() > 2 && syntax.has_value_attached(flag.name)) {
      flag.name.resize(2);
      flag.value = word.substr(2);
    } else if (flag.name != word) {
      flag.value = word.substr(flag.name.size() + 1);
    } else if (words.size() > 1 && syntax.takes_next(word, words[1])) {
      flag.value = words[1];
      flag.words = words.first(2);
    }
    words = words.subspan(flag.words.size());
    flags.push_back(std::move(flag));
  }
  return flags;
}

}  // namespace kiln::proto
