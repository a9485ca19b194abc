#include "server/worker/dialect/edits.hpp"

#include <algorithm>
#include <utility>

#include "base/hash.hpp"
#include "base/text.hpp"

namespace kiln::server {

std::string Doubt::marker() const {
  return concat(Edits::marker_prefix, fnv1a(concat(file, '\n', line, what)), '_');
}

std::string Edits::marker_for(const PlacedToken& token, std::string what) {
  doubts_.push_back({.file = file_, .line = token.line, .what = std::move(what)});
  return doubts_.back().marker();
}

std::string Edits::division_for(const PlacedToken& token, std::string what) {
  doubts_.push_back(
      {.file = file_, .line = token.line, .what = std::move(what), .in_condition = true});
  return "(1/0)";
}

void Edits::insert(const PlacedToken& before, std::string text) {
  edits_.push_back({.offset = before.offset, .removed = 0, .text = std::move(text)});
}

void Edits::replace(Tokens tokens, std::string text) {
  for (const PlacedToken& token : tokens) {
    for (auto lines = std::ranges::count(token.raw, '\n'); lines > 0; --lines) text += "\\\n";
    edits_.push_back(
        {.offset = token.offset, .removed = token.raw.size(), .text = std::exchange(text, {})});
  }
}

std::string Edits::applied_to(std::string_view text) {
  std::ranges::stable_sort(edits_, {},
                           [](const Edit& edit) { return std::pair(edit.offset, edit.removed); });
  std::string edited;
  std::size_t copied = 0;
  for (const Edit& edit : edits_) {
    if (edit.offset > copied) edited += text.substr(copied, edit.offset - copied);
    edited += edit.text;
    copied = std::max(copied, edit.offset + edit.removed);
  }
  return edited += text.substr(copied);
}

}  // namespace kiln::server
