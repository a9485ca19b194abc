#include "server/daemon/snapshots/open_macros.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/source/lexer.hpp"

namespace kiln::server {
namespace {

using proto::Lexer;
using proto::Token;
using Names = std::set<std::string, std::less<>>;

constexpr std::string_view define_option = "--define-macro=";
constexpr std::string_view undefine_option = "--undefine-macro=";

// A call of a macro that never ends. No option or pragma can make that less than an error.
constexpr std::string_view poison_macro = "__kiln_poison(x)=";
constexpr std::string_view poison = "__kiln_poison((((((((((((((((((((((((((((((((";

// Only what surely means the same in an option and in a #define. Names with a leading underscore
// are the implementation's, which may read them from the options.
bool can_be_open(std::string_view name, std::string_view value) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ .+-*<>():";
  return is_identifier(name) && !name.starts_with('_') &&
         name.find_first_not_of(plain) == std::string_view::npos && !value.empty() &&
         value.find_first_not_of(plain) == std::string_view::npos && !value.starts_with(' ') &&
         !value.ends_with(' ');
}

std::string_view macro_name(std::string_view option) {
  option.remove_prefix(option.find('=') + 1);
  return option.substr(0, option.find_first_of("=("));
}

std::string placeholder_for(std::string_view name) {
  return concat("__kiln_value_", name);
}

// The macro that `option` defines, if it could be left open.
std::optional<OpenMacro> macro_in(const std::string& option, const Task& task) {
  const std::string_view name = macro_name(option);
  const auto same_name = [&](const std::string& other) {
    return (other.starts_with(define_option) || other.starts_with(undefine_option)) &&
           macro_name(other) == name;
  };
  if (!option.starts_with(define_option) || std::ranges::count_if(task.options, same_name) != 1)
    return std::nullopt;
  const std::string rest = option.substr(define_option.size() + name.size());
  const std::string value = rest.empty() ? "1" : rest.substr(1);
  if (rest.starts_with('(') || !can_be_open(name, value)) return std::nullopt;
  return OpenMacro{std::string(name), value, placeholder_for(name), option};
}

// Each line of `prefix` that is a `#define NAME VALUE` that could be left open.
std::vector<OpenMacro> macros_in(std::string_view prefix) {
  std::vector<OpenMacro> macros;
  Lexer lexer(prefix);
  for (Token hash = lexer.next(); hash.kind != Token::Kind::end; hash = lexer.next()) {
    const auto line = static_cast<std::size_t>(hash.raw.data() - prefix.data());
    if (hash.role != Token::Role::hash || (line > 0 && prefix[line - 1] != '\n') ||
        !lexer.next().is("define"))
      continue;
    const Token name = lexer.next();
    const std::size_t after_name = lexer.offset();
    std::size_t start = std::string_view::npos;
    std::size_t end = 0;
    Lexer ahead = lexer;
    for (Token token = ahead.next(); !token.starts_line; token = ahead.next()) {
      end = ahead.offset();
      start = std::min(start, end - token.raw.size());
    }
    // With no space before it, the value may be a list of parameters.
    if (name.starts_line || end == 0 || start == after_name) continue;
    const std::string_view value = prefix.substr(start, end - start);
    const std::size_t line_end = lexer.finish_line();
    const std::string_view text = prefix.substr(line, line_end - line);
    if (!can_be_open(name.raw, value) || text.find_first_of("\\\n") != text.size() - 1 ||
        may_nest_a_comment(text))
      continue;
    macros.push_back({.name = std::string(name.raw),
                      .value = std::string(value),
                      .placeholder = placeholder_for(std::to_string(macros.size())),
                      .option = {},
                      .start = line,
                      .end = line_end});
  }
  return macros;
}

// Moves from `unused` to `used` the names that `text` seems to expand.
void note_uses(std::string_view text, Names& unused, Names& used) {
  const auto occurs = [&](const std::string& name) {
    return text.find(name) != std::string_view::npos;
  };
  if (std::ranges::none_of(unused, occurs)) return;
  bool only_named = false;
  Lexer lexer(text);
  for (Token token = lexer.next(); token.kind != Token::Kind::end; token = lexer.next()) {
    if (token.kind != Token::Kind::identifier) continue;
    if (const auto name = unused.find(token.raw); name != unused.end() && !only_named)
      used.insert(unused.extract(name));
    only_named = token.is("ifdef") || token.is("ifndef") || token.is("defined") ||
                 token.is("define") || token.is("undef");
  }
}

// A guess at the macros that a growing prefix expands. It takes an include to read each of the
// user's files with that file name. A wrong guess costs a compile, and changes no result.
class Reach {
 public:
  Reach(const proto::SourceSet& sources, Names macros) : unused_(std::move(macros)) {
    for (const auto& [path, entry] : sources.entries) {
      if (path != sources.main && entry.contents)
        unreached_.emplace(file_name_of(path), entry.contents.get());
    }
  }

  void extend_by(std::string_view text) {
    note_uses(text, unused_, used_);
    std::vector<proto::Include> pending = proto::scan_includes(text);
    while (!pending.empty() && !unused_.empty()) {
      const std::string name(file_name_of(pending.back().name));
      pending.pop_back();
      while (const auto file = unreached_.extract(name)) {
        note_uses(file.mapped()->text(), unused_, used_);
        const std::vector<proto::Include>& more = file.mapped()->includes();
        pending.insert(pending.end(), more.begin(), more.end());
      }
    }
  }

  [[nodiscard]] bool uses(std::string_view macro) const { return used_.contains(macro); }

 private:
  std::multimap<std::string, const proto::Contents*> unreached_;
  Names unused_;
  Names used_;
};

}  // namespace

std::vector<OpenMacro> open_macros_of(const Task& task, std::span<const Prefix> prefixes) {
  constexpr std::size_t max_macros = 64;
  const std::string_view source = task.sources.main_contents().text();
  std::vector<OpenMacro> macros;
  for (const std::string& option : task.options) {
    if (macros.size() == max_macros) break;
    if (auto macro = macro_in(option, task)) macros.push_back(std::move(*macro));
  }
  std::ranges::sort(macros, {}, &OpenMacro::name);
  if (!prefixes.empty())
    std::ranges::move(macros_in(source.substr(0, prefixes.back().bytes)),
                      std::back_inserter(macros));
  macros.resize(std::min(macros.size(), max_macros));
  if (macros.empty()) return {};

  Names names;
  for (const OpenMacro& macro : macros) names.insert(macro.name);
  Reach reach(task.sources, std::move(names));
  for (const std::string& file : task.sources.pre_includes)
    reach.extend_by(concat("#include \"", file, "\"\n"));
  std::erase_if(macros, [&](const OpenMacro& macro) { return reach.uses(macro.name); });

  std::size_t read = 0;
  for (const Prefix& prefix : prefixes) {
    reach.extend_by(source.substr(read, prefix.bytes - read));
    read = prefix.bytes;
    for (OpenMacro& macro : macros) {
      if (!reach.uses(macro.name)) macro.closed_at = read;
    }
  }
  std::erase_if(macros, [](const OpenMacro& macro) { return macro.closed_at < macro.end; });
  return macros;
}

std::vector<std::string> options_that_open(std::span<const OpenMacro> macros) {
  std::vector<std::string> options;
  for (const OpenMacro& macro : macros) {
    if (!macro.option.empty())
      options.push_back(concat(define_option, macro.name, '=', macro.placeholder));
    options.push_back(concat(define_option, macro.placeholder, '=', poison));
  }
  if (!options.empty()) options.push_back(concat(define_option, poison_macro));
  return options;
}

}  // namespace kiln::server
