#include "server/worker/image/names.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <memory>

#include "base/text.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t npos = std::string_view::npos;
constexpr std::string_view digits = "0123456789";

// NVRTC wraps whatever has internal linkage in a namespace that starts like this.
constexpr std::string_view internal_namespace = "_INTERNAL_";

constexpr auto library_namespaces = std::to_array<std::string_view>(
    {"cuda", "cub", "thrust", "cooperative_groups", "nv", "nvcuda", "std"});

// How the names start that the compiler, the maths library and cuRAND put at global scope.
constexpr auto toolkit_prefixes =
    std::to_array<std::string_view>({"$", "__unnamed_", "__const_", "__cuda", "__cccl_", "__nv",
                                     "__cr_", "precalc_xorwow_", "mrg32k3aM"});

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of(digits) == npos;
}

bool in_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
         c == '$';
}

// Scopes that no source spells: NVRTC's own, and versioned inline namespaces (`cuda::std::__4`).
bool is_unspoken_scope(std::string_view word) {
  return word.starts_with(internal_namespace) ||
         (word.starts_with("__") && is_number(word.substr(word.starts_with("__v") ? 3 : 2)));
}

// Rewrites the demangler's spelling as a user's: `Box<Box<8u> >` becomes `Box<Box<8>>`.
std::string as_written(std::string_view text) {
  constexpr std::string_view anonymous = "(anonymous namespace)::";

  std::string written;
  while (!text.empty()) {
    const auto length =
        static_cast<std::size_t>(std::ranges::find_if_not(text, in_word) - text.begin());
    const std::string_view word = text.substr(0, std::max<std::size_t>(length, 1));
    if (text.starts_with(anonymous)) {
      text.remove_prefix(anonymous.size());
    } else if (text.starts_with(" >")) {
      text.remove_prefix(1);
    } else if (is_unspoken_scope(word) && text.substr(length).starts_with("::")) {
      text.remove_prefix(length + 2);
    } else {
      const std::string_view unsuffixed = word.substr(0, word.find_last_not_of("ul") + 1);
      written += is_number(unsuffixed) ? unsuffixed : word;
      text.remove_prefix(word.size());
    }
  }
  return written;
}

std::string demangle(std::string_view symbol) {
  symbol = without_file_prefix(symbol);
  std::string mangled(symbol);
  // The demangler reads types too: it would turn a C variable `f` into `float`.
  if (!symbol.starts_with("_Z")) return mangled;
  // LTO adds `$` and a number to the second of two equal symbols that have internal linkage.
  const std::size_t dollar = symbol.rfind('$');
  const bool is_renamed = dollar != npos && is_number(symbol.substr(dollar + 1));
  const auto read = [](const std::string& text) {
    return std::unique_ptr<char, void (*)(void*)>(
        abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr), std::free);
  };
  auto text = read(mangled);
  if (!text && is_renamed) text = read(mangled.substr(0, dollar));
  return text ? as_written(text.get()) : mangled;
}

// The last position of `wanted` outside all brackets; an opening bracket is outside its own pair.
std::size_t find_last_outside_brackets(std::string_view text, char wanted) {
  int parentheses = 0;
  int angles = 0;
  for (std::size_t i = text.size(); i-- > 0;) {
    const char c = text[i];
    parentheses += (c == ')') - (c == '(');
    // Inside parentheses these may be operators.
    if (parentheses == 0) angles += (c == '>') - (c == '<');
    if (c == wanted && parentheses == 0 && angles == 0) return i;
  }
  return npos;
}

// Removes one `<length><identifier>` from the front of a mangled name; empty if there is none.
std::string_view take_identifier(std::string_view& mangled) {
  std::size_t length = 0;
  const char* end = std::from_chars(mangled.data(), mangled.data() + mangled.size(), length).ptr;
  mangled.remove_prefix(static_cast<std::size_t>(end - mangled.data()));
  const std::string_view identifier = mangled.substr(0, length);
  mangled.remove_prefix(identifier.size());
  return identifier;
}

bool is_unnamed(std::string_view scope) {
  return scope.starts_with(internal_namespace) || scope.starts_with("_GLOBAL__N");
}

// What the libraries define is internal, or in a template, or in a namespace that tells their
// version. A name like `nv::counter` is none of these, so it is the user's.
bool is_plain_name(std::string_view nested) {
  while (!nested.starts_with('E')) {
    const std::string_view scope = take_identifier(nested);
    if (scope.empty() || scope.starts_with('_') || scope.starts_with("CUB_") ||
        scope.starts_with("THRUST_")) {
      return false;
    }
  }
  return true;
}

bool in_library_namespace(std::string_view nested) {
  if (is_plain_name(nested)) return false;
  std::string_view scope = take_identifier(nested);
  while (is_unnamed(scope)) scope = take_identifier(nested);
  if (nested.starts_with("St")) return true;  // The abbreviation for `std::`.
  const bool is_scope = !nested.starts_with('E');
  return is_scope && std::ranges::find(library_namespaces, scope) != std::end(library_namespaces);
}

// `mangled` follows the `_Z`. Demangling a library's thousand constants would take milliseconds.
bool is_spelled_by_user(std::string_view mangled, const IsUsersWord& is_users) {
  bool has_a_name = false;
  while (true) {
    mangled.remove_prefix(std::min(mangled.size(), mangled.find_first_not_of("NStL")));
    const std::string_view word = take_identifier(mangled);
    if (word.empty()) return has_a_name;
    if (is_unnamed(word)) continue;
    // Only libcu++ may declare anything in its own versioned namespaces, such as `__4`.
    if ((word.starts_with("__") && is_number(word.substr(2))) || !is_users(word)) return false;
    has_a_name = true;
  }
}

}  // namespace

// As in `__nv_static_5_abcde_name`, where 5 is the length of the mark.
std::string_view without_file_prefix(std::string_view symbol) {
  constexpr std::string_view start = "__nv_static_";
  if (!symbol.starts_with(start)) return symbol;
  std::size_t length = 0;
  const char* end = std::from_chars(symbol.begin() + start.size(), symbol.end(), length).ptr;
  const std::string_view rest(end, symbol.end());
  return length > 0 && length < rest.size() && length + 2 < rest.size() ? rest.substr(length + 2)
                                                                        : symbol;
}

bool is_of_device_runtime(std::string_view symbol) {
  return symbol.find("_cuda_device_runtime_cu_") != npos ||
         matches_any(symbol, "__CNPRT_* cudartError*");
}

std::string signature_of(std::string_view symbol) {
  const std::string text = demangle(symbol);
  // A template's symbol includes its return type, which ends at the last free-standing space.
  return text.substr(find_last_outside_brackets(text, ' ') + 1);
}

std::string name_of(std::string_view symbol) {
  std::string name = signature_of(symbol);
  if (name.ends_with(')'))
    name.resize(std::min(find_last_outside_brackets(name, '('), name.size()));
  return name;
}

bool is_user_variable(std::string_view symbol, const IsUsersWord& is_users) {
  symbol = without_file_prefix(symbol);
  const auto is_spelled = [&] {
    return is_users && (symbol.starts_with("_Z") ? is_spelled_by_user(symbol.substr(2), is_users)
                                                 : is_users(symbol));
  };
  const bool is_in_a_library =
      symbol.starts_with("_ZSt") ||
      (symbol.starts_with("_ZN") && in_library_namespace(symbol.substr(3)));
  if (is_in_a_library && !is_spelled()) return false;
  // Function-local statics, vtables and type information, guards and temporaries.
  for (const std::string_view kind : {"_ZZ", "_ZT", "_ZG"}) {
    if (symbol.starts_with(kind)) return false;
  }
  // The initialiser of a local is `<function>$<number>`.
  const std::size_t dollar = symbol.rfind('$');
  if (dollar != npos && is_number(symbol.substr(dollar + 1))) return false;

  const std::string name = name_of(symbol);
  // NVRTC emits the constant members of class templates, though no member can be `__device__`.
  const std::size_t scope_end = find_last_outside_brackets(name, ':');
  if (scope_end != npos && name.find('<') < scope_end) return false;
  return std::ranges::none_of(toolkit_prefixes,
                              [&](std::string_view prefix) { return name.starts_with(prefix); }) ||
         is_spelled();
}

}  // namespace kiln::server
