#include "server/daemon/serve/remembered_sources.hpp"

#include <algorithm>
#include <random>
#include <utility>

namespace kiln::server {
namespace {

constexpr std::size_t max_remembered_sets = 1024;

bool is_own_user(const Caller& caller) {
  return caller.client_id.user == ::geteuid();
}

// With none, the remembered entries serve as they are, and are not hashed again.
proto::SourceEntries::Texts texts_that_differ(const proto::SourceEntries& sent,
                                              const proto::SourceEntries& remembered) {
  proto::SourceEntries::Texts texts;
  for (const auto& [path, entry] : sent) {
    const auto old = remembered.find(path);
    const bool is_same = entry.contents && old != remembered.end() && old->second.contents &&
                         old->second.contents->text() == entry.contents->text();
    if (!is_same) texts.emplace(path, entry.contents);
  }
  return texts;
}

}  // namespace

proto::RecallReply RememberedSources::recall(const proto::RecallRequest& request,
                                             const Caller& caller) {
  const auto found = std::ranges::find(sets_, request.name, &Set::name);
  if (!is_own_user(caller) || found == sets_.end()) return {};
  sets_.splice(sets_.begin(), sets_, found);
  proto::RecallReply reply;
  reply.receipt = found->receipt;
  reply.handle = found->handle;
  return reply;
}

bool RememberedSources::settle(proto::CompileRequest& request, const Caller& caller) {
  std::optional<proto::Remember> remember = std::exchange(request.remember, std::nullopt);
  const std::uint64_t handle = std::exchange(request.recalled, 0);
  if (!request.sources) return true;
  proto::SourceEntries& entries = request.sources->entries;
  if (handle != 0) {
    const auto found = std::ranges::find(sets_, handle, &Set::handle);
    if (!is_own_user(caller) || found == sets_.end()) return false;
    sets_.splice(sets_.begin(), sets_, found);
    entries = found->entries.with_texts(texts_that_differ(entries, found->entries));
  } else if (remember && is_own_user(caller)) {
    entries.validate();
    // Those who recall it send every in-memory text, so the original will do.
    add({.name = std::move(remember->name),
         .receipt = std::move(remember->receipt),
         .handle = ++last_handle_,
         .entries = entries.original()});
  }
  return true;
}

std::size_t RememberedSources::Set::bytes_without_texts() const {
  return name.size() + receipt.size() + entries.list_bytes();
}

std::uint64_t RememberedSources::random_start() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device) / 2;
}

void RememberedSources::add(Set set) {
  if (const auto old = std::ranges::find(sets_, set.name, &Set::name); old != sets_.end())
    erase(old);
  if (set.bytes_without_texts() + set.entries.text_bytes() > limit_) return;
  bytes_ += set.bytes_without_texts();
  for (const auto& [path, entry] : set.entries) {
    if (entry.contents && ++uses_[entry.contents.get()] == 1)
      bytes_ += entry.contents->text().size();
  }
  sets_.push_front(std::move(set));
  while (bytes_ > limit_ || sets_.size() > max_remembered_sets) erase(std::prev(sets_.end()));
}

void RememberedSources::erase(Order::iterator set) {
  bytes_ -= set->bytes_without_texts();
  for (const auto& [path, entry] : set->entries) {
    if (!entry.contents || --uses_[entry.contents.get()] > 0) continue;
    uses_.erase(entry.contents.get());
    bytes_ -= entry.contents->text().size();
  }
  sets_.erase(set);
}

}  // namespace kiln::server
