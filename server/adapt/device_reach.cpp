#include "server/adapt/device_reach.hpp"

#include <algorithm>

namespace kiln::server {

using Kind = Declaration::Kind;

DeviceReach::DeviceReach(Draft& draft, std::span<const std::string> kernels, bool all_is_device)
    : draft_(draft), all_is_device_(all_is_device) {
  for (const DraftFile& file : draft.files) {
    for (const Declaration& one : file.declarations) index({&file, &one, nullptr});
  }
  // The language and the libraries call these without the source naming them.
  for (const char* name : {"operator", "~", "begin", "end", "get", "swap"}) mention(name);
  for (const std::string& kernel : kernels) mention(plain_tokens(kernel, draft.macros).tokens);
  for (const DraftFile& file : draft.files) {
    mention(file.plain.left_out);
    for (const Declaration& one : file.declarations) {
      if (is_root(file, one)) mention_all_in({&file, &one, nullptr});
    }
  }
  while (!unfollowed_.empty()) {
    const std::string name = std::move(unfollowed_.back());
    unfollowed_.pop_back();
    follow(name);
  }
}

bool DeviceReach::may_be_host(const DraftFile& file, const Declaration& one) {
  if (one.kind == Kind::opaque || one.kernel) return false;
  if (one.device) return one.host && one.kind == Kind::function;
  if (!one.doubtful || one.name == "main") return true;
  if (one.kind != Kind::function && one.kind != Kind::variable) return true;
  // The compiler shows that the unknown word was no mark.
  return file.is_refused(one.begin, one.body) ||
         file.error_in(one.begin, one.kind == Kind::function ? one.name_at + 1 : one.end) !=
             nullptr;
}

bool DeviceReach::may_run(const Declaration& one) const {
  if (one.constant || one.device) return true;
  if (one.host || one.name == "main") return false;
  return all_is_device_ || one.constructs || (one.name == "~" && !one.qualified) ||
         device_prototypes_.contains(one.name) ||
         (one.specialises && device_values_.contains(one.name));
}

bool DeviceReach::is_named(const Declaration& one) const {
  return std::ranges::any_of(one.names, [&](const auto& name) { return named_.contains(name); });
}

bool DeviceReach::hides_another(const Declaration& one) const {
  return std::ranges::any_of(one.names, [&](const std::string& name) {
    if (!named_.contains(name) || !device_values_.contains(name)) return false;
    const auto [begin, end] = by_name_.equal_range(name);
    return std::any_of(begin, end, [&](const auto& entry) {
      const auto [file, other, owner] = entry.second;
      const bool is_usable = other->device || (other->constant && !file->error_in(*other));
      return other != &one && is_usable;
    });
  });
}

void DeviceReach::index(Placed placed) {
  const Declaration& one = *placed.declaration;
  for (const std::string& name : one.names) by_name_.emplace(name, placed);
  if (!one.specialises) primaries_.insert(one.name);
  if (one.device || one.constant) device_values_.insert(one.names.begin(), one.names.end());
  if (one.device && !one.has_body()) device_prototypes_.insert(one.name);
  for (const Declaration& member : one.members) index({placed.file, &member, &one});
}

// A library uses the specialisations of its own templates without the source naming them.
bool DeviceReach::is_root(const DraftFile& file, const Declaration& one) const {
  return !may_be_host(file, one) || one.kind == Kind::assertion ||
         (one.specialises && one.has_body() && !primaries_.contains(one.name));
}

void DeviceReach::mention(const std::string& name) {
  if (named_.insert(name).second) unfollowed_.push_back(name);
}

void DeviceReach::mention(Tokens tokens, std::string_view own_class) {
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (!tokens[at].is_word()) continue;
    mention(tokens[at].text);
    const bool is_scope =
        at + 2 < tokens.size() && tokens[at + 1].text == ":" && tokens[at + 2].text == ":";
    if (!is_scope && tokens[at].text != own_class) used_bare_.insert(tokens[at].text);
  }
}

void DeviceReach::mention_all_in(Placed placed) {
  const DraftFile& file = *placed.file;
  const Declaration& one = *placed.declaration;
  if (!followed_.insert(&one).second) return;
  if (one.kind != Kind::variable && one.kind != Kind::assertion) {
    for (const PlainToken& token : file.tokens(one.begin, one.body)) {
      if (token.is_word() && token.text != one.name) in_signatures_.insert(token.text);
    }
  }
  if (one.members.empty()) {
    mention(file.tokens(one.begin, one.end), placed.owner != nullptr ? placed.owner->name : "");
    return;
  }

  mention(file.tokens(one.begin, one.brace), one.name);
  mention(file.tokens(file.token(one.brace).partner, one.end));
  for (const Declaration& member : one.members) {
    const bool is_implied = member.is_data_member() || member.is_virtual || member.name.empty();
    if ((is_implied || is_named(member) || is_root(file, member)) && counts_if_named(file, member))
      mention_all_in({&file, &member, &one});
  }
}

bool DeviceReach::counts_if_named(const DraftFile& file, const Declaration& one) const {
  if (one.kind == Kind::function) return may_run(one) || !may_be_host(file, one);
  return one.kind != Kind::variable || one.constant || !file.is_refused(one.begin, one.end);
}

void DeviceReach::follow(const std::string& name) {
  if (const auto macro = draft_.macros.find(name); macro != draft_.macros.end()) {
    for (const std::string& word : macro->second) {
      mention(word);
      used_bare_.insert(word);
    }
  }
  for (auto [at, end] = by_name_.equal_range(name); at != end; ++at) {
    const auto [file, one, owner] = at->second;
    if ((owner == nullptr || followed_.contains(owner)) && counts_if_named(*file, *one))
      mention_all_in(at->second);
  }
}

}  // namespace kiln::server
