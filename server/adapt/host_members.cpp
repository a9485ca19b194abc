#include "server/adapt/host_members.hpp"

#include <algorithm>

#include "proto/text.hpp"

namespace kiln::server {
namespace {

using proto::concat;

// `vector<bool>` is larger than the others, and only the compiler knows what a name stands for.
std::string storage_of_vector(Tokens element) {
  const std::string spelling = spelled(element);
  const bool is_no_bool = spelling.ends_with('*') || spelling == "std::string" ||
                          (spelling.starts_with("std::vector<") && spelling.ends_with('>'));
  if (is_no_bool) return "void* words[3];";
  return concat(
      "static __device__ char (&count(bool*))[5]; static __device__ char (&count(...))[3]; "
      "void* words[sizeof(count((",
      spelling, "*)0))];");
}

// A member's type from just after `std::`; empty if it is not of that namespace.
Tokens type_in_std(const DraftFile& file, const Declaration& member, bool std_is_open) {
  const std::size_t at = member.begin + (file.token(member.begin).text == "const" ? 1 : 0);
  if (at >= member.name_at) return {};
  const Tokens type = file.tokens(at, member.name_at);
  if (type.size() > 3 && spelled(type.first(3)) == "std::") return type.subspan(3);
  // The name must be unknown, or it is the user's own class.
  const std::string* error = file.error_in(at, at + 1);
  const bool is_unknown =
      error != nullptr && (*error == type[0].text + " is not a template" ||
                           *error == concat("identifier \"", type[0].text, "\" is undefined"));
  return std_is_open && is_unknown ? type : Tokens();
}

// The members that fill a class of libstdc++'s with its default arguments; empty for any other.
std::string storage_of(Tokens type) {
  static const std::map<std::string, int> words = {
      {"unique_ptr", 1}, {"shared_ptr", 2}, {"weak_ptr", 2}, {"string", 4}};
  if (type.empty()) return {};
  const bool has_one_argument = type.size() > 3 && type[1].text == "<" &&
                                after_angles(type, 1, type.size()) == type.size() &&
                                std::ranges::count(type, ",", &PlainToken::text) == 0;
  if (type[0].text == "vector" && has_one_argument)
    return storage_of_vector(type.subspan(2, type.size() - 3));
  if (!words.contains(type[0].text) || (type.size() > 1 && !has_one_argument)) return {};
  return concat("void* words[", words.at(type[0].text), "];");
}

}  // namespace

bool keep_only_the_bytes(DraftFile& file, const Declaration& member, bool std_is_open) {
  if (member.names.size() != 1 || member.doubtful ||
      file.error_in(member.begin, member.name_at) == nullptr ||
      file.token(member.begin).text == "alignas")
    return false;
  const Tokens type = file.tokens(member.begin, member.name_at);
  if (type.size() > 1 && type.back().text == "*" && type[type.size() - 2].text != ":") {
    // Not `void*`, which would pick other overloads than a pointer to a class does.
    file.replace(member.begin, member.name_at, "struct kiln_ignored_class* ");
    return true;
  }
  const std::string storage = storage_of(type_in_std(file, member, std_is_open));
  if (storage.empty() || storage.find('\n') != std::string::npos ||
      !among(file.token(member.name_at + 1).text, {";", "=", "{"}))
    return false;
  // With a constructor it is no POD either, which matters to the layout of a derived class.
  const std::string name = "kiln_ignored_" + member.name;
  file.replace(
      member.begin, member.end,
      concat("struct ", name, " { __device__ ", name, "(); ", storage, " } ", member.name, ';'));
  return true;
}

}  // namespace kiln::server
