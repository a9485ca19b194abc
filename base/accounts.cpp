#include "base/accounts.hpp"

#include <grp.h>
#include <pwd.h>

#include <cerrno>
#include <charconv>

namespace kiln {
namespace {

template <class MemoryAccount>
std::optional<id_t> id_of(const std::string& text, id_t MemoryAccount::* field, auto look_up) {
  id_t number = 0;
  const char* end = text.data() + text.size();
  if (const auto read = std::from_chars(text.data(), end, number); read.ptr == end) {
    // To the kernel, -1 is no id at all.
    if (read.ec != std::errc() || number == ~id_t{0}) return std::nullopt;
    return number;
  }

  MemoryAccount account{};
  MemoryAccount* found = nullptr;
  std::string room(1024, '\0');  // A group's entry lists all its members.
  while (look_up(text.c_str(), &account, room.data(), room.size(), &found) == ERANGE)
    room.resize(2 * room.size());
  return found != nullptr ? std::optional(account.*field) : std::nullopt;
}

}  // namespace

std::optional<uid_t> user_id(const std::string& text) {
  return id_of(text, &passwd::pw_uid, ::getpwnam_r);
}

std::optional<gid_t> group_id(const std::string& text) {
  return id_of(text, &group::gr_gid, ::getgrnam_r);
}

}  // namespace kiln
