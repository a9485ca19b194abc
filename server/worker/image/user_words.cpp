#include "server/worker/image/user_words.hpp"

#include <algorithm>
#include <cctype>
#include <unordered_set>

#include "base/hash.hpp"
#include "server/scan/stand_ins.hpp"

namespace kiln::server {
namespace {

constexpr std::string_view pasting = "##";

bool is_word_letter(char letter) {
  return letter == '_' || letter == '$' || std::isalnum(static_cast<unsigned char>(letter)) != 0;
}

std::uint32_t hash_of(std::string_view word) {
  return static_cast<std::uint32_t>(fnv1a(word));
}

bool holds_word(std::string_view text, std::string_view word) {
  const auto goes_on = [&](std::size_t at) {
    return word != pasting && at < text.size() && is_word_letter(text[at]);
  };
  for (std::size_t at = text.find(word); at != std::string_view::npos;
       at = text.find(word, at + 1)) {
    if (!goes_on(at - 1) && !goes_on(at + word.size())) return true;
  }
  return false;
}

}  // namespace

UserWords::UserWords(const proto::SourceEntries& files, std::span<const std::string> options)
    : texts_(options.begin(), options.end()) {
  // A user's folder can be named like one of CCCL's, but its files do not use CCCL's own macros.
  for (const auto& [path, entry] : files) {
    if (!entry.contents) continue;
    const std::string& text = entry.contents->text();
    if (!is_in_cccl(path) || text.find("CCCL") == std::string::npos) texts_.emplace_back(text);
  }
}

UserWords::UserWords(std::vector<std::uint32_t> hashes) : hashes_(std::move(hashes)) {
  std::ranges::sort(hashes_);
}

std::vector<std::uint32_t> UserWords::hashes() const {
  std::unordered_set<std::uint32_t> all;
  for (const std::string_view text : texts_) {
    if (holds_word(text, pasting)) all.insert(hash_of(pasting));
    for (const char* at = text.begin(); at != text.end();) {
      const char* start = std::find_if(at, text.end(), is_word_letter);
      at = std::find_if_not(start, text.end(), is_word_letter);
      all.insert(hash_of({start, at}));
    }
  }
  std::vector<std::uint32_t> sorted(all.begin(), all.end());
  std::ranges::sort(sorted);
  return sorted;
}

bool UserWords::operator()(std::string_view name) {
  if (spells(name)) return true;
  if (!spells(pasting)) return false;
  for (std::size_t at = 1; at < name.size(); ++at) {
    // The longer part is the rarer, and the quicker to look for.
    const auto [shorter, longer] = std::minmax({name.substr(0, at), name.substr(at)},
                                               [](auto a, auto b) { return a.size() < b.size(); });
    if (spells(longer) && spells(shorter)) return true;
  }
  return false;
}

bool UserWords::spells(std::string_view word) {
  const auto [known, is_new] = known_.try_emplace(std::string(word));
  if (is_new)
    known->second =
        std::ranges::binary_search(hashes_, hash_of(word)) ||
        std::ranges::any_of(texts_, [&](std::string_view text) { return holds_word(text, word); });
  return known->second;
}

}  // namespace kiln::server
