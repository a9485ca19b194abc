#include "server/worker/image/user_words.hpp"

#include <algorithm>
#include <cctype>

#include "server/scan/stand_ins.hpp"

namespace kiln::server {
namespace {

bool holds_word(std::string_view text, std::string_view word) {
  const auto goes_on = [&](std::size_t at) {
    return at < text.size() &&
           (text[at] == '_' || std::isalnum(static_cast<unsigned char>(text[at])) != 0);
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

bool UserWords::operator()(std::string_view name) {
  if (spells(name)) return true;
  const auto pastes = [](std::string_view text) {
    return text.find("##") != std::string_view::npos;
  };
  const auto [known, is_new] = known_.try_emplace("##");
  if (is_new) known->second = std::ranges::any_of(texts_, pastes);
  if (!known->second) return false;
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
        std::ranges::any_of(texts_, [&](std::string_view text) { return holds_word(text, word); });
  return known->second;
}

}  // namespace kiln::server
