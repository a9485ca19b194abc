#include "proto/source/macro_includes.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/text.hpp"

namespace kiln::proto {
namespace {

constexpr auto nowhere = std::string_view::npos;
constexpr std::string_view name_letters =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_abcdefghijklmnopqrstuvwxyz";
constexpr std::size_t longest_operand = 1024;

// The rest of the line after each `start`, continued once at most, with no comment and no space
// around it.
std::vector<std::string_view> lines_after(std::string_view text, std::string_view start) {
  std::vector<std::string_view> lines;
  while (const void* found = text.empty()
                                 ? nullptr
                                 : ::memmem(text.data(), text.size(), start.data(), start.size())) {
    text.remove_prefix(static_cast<std::size_t>(static_cast<const char*>(found) - text.data()) +
                       start.size());
    std::string_view line = text.substr(0, longest_operand);
    std::size_t end = line.find('\n');
    if (end != nowhere && line.substr(0, end).ends_with('\\')) end = line.find('\n', end + 1);
    line = line.substr(0, end);
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    line = line.substr(0, std::min(line.find("//"), line.find("/*")));
    lines.push_back(line.substr(0, line.find_last_not_of(" \t\r") + 1));
  }
  return lines;
}

std::string_view first_name(std::string_view text) {
  return text.substr(0, text.find_first_not_of(name_letters));
}

// By convention.
bool is_macro_name(std::string_view name) {
  return name.size() > 1 && is_identifier(name) &&
         std::ranges::none_of(name, [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

// The path in <a.h>, "a.h" or QUOTE(a.h). Nothing if it has no such form.
std::string path_in(std::string_view operand) {
  const std::size_t start = operand.find_last_of("<(", operand.size());
  std::string path = without_spaces(operand.substr(start == nowhere ? 0 : start + 1));
  std::erase(path, '"');
  path.erase(std::min(path.find_first_of(">)"), path.size()));
  return operand.find_first_of("<(\"") == nowhere ? "" : path;
}

// The body of a macro of one parameter, for that argument.
std::string called(std::string_view definition, std::string_view argument) {
  const std::size_t end = definition.find(')');
  if (end == nowhere) return {};
  std::string body(definition.substr(end + 1));
  if (const std::string parameter = without_spaces(definition.substr(1, end - 1));
      !parameter.empty())
    replace_all(body, parameter, argument);
  return body;
}

}  // namespace

MacroLines MacroLines::of(std::string_view text) {
  MacroLines lines{lines_after(text, "include "), lines_after(text, "define ")};
  std::erase_if(lines.includes,
                [](std::string_view operand) { return !is_macro_name(first_name(operand)); });
  // CCCL wraps __has_include in a macro.
  for (const std::string_view rest : lines_after(text, "HAS_INCLUDE("))
    lines.includes.push_back(rest.substr(0, rest.find(')')));
  return lines;
}

bool defines_a_path(std::string_view definition) {
  const std::string_view value = definition.substr(first_name(definition).size());
  const bool is_quoted = value.find_first_of("\"<") != nowhere;
  return value.starts_with(' ') && value.find(' ', 1) == nowhere &&
         value.find_first_of(is_quoted ? "./" : "/") != nowhere;
}

// A value that starts with a parenthesis is a list of parameters, and then the body.
std::vector<std::string_view> MacroGuesses::values_of(const std::string& macro,
                                                      const MacroLines& own_text) {
  const auto add = [&](std::vector<std::string_view>& values, const MacroLines& text) {
    for (const std::string_view line : text.definitions) {
      if (!line.starts_with(macro) || first_name(line) != macro) continue;
      values.push_back(
          line.substr(std::min(line.find_first_not_of(" \t\\\r\n", macro.size()), line.size())));
    }
  };
  std::vector<std::string_view> own;
  add(own, own_text);
  if (!own.empty()) return own;
  const auto [known, is_new] = values_.try_emplace(macro);
  for (std::size_t i = 0; is_new && i < texts_.size(); ++i) add(known->second, *texts_[i]);
  return known->second;
}

std::vector<std::string> MacroGuesses::names_for(std::string_view operand,
                                                 const MacroLines& own_text) {
  constexpr std::size_t max_forms = 64;
  constexpr std::size_t max_macros = 256;
  std::vector<std::string> forms = {std::string(operand)};
  std::vector<std::string> names;
  for (std::size_t i = 0; i < forms.size() && values_.size() < max_macros; ++i) {
    const std::string form = forms[i];
    if (std::string path = path_in(form); !path.empty()) names.push_back(std::move(path));
    for (std::size_t at = 0; at < form.size(); ++at) {
      const std::string name(first_name(std::string_view(form).substr(at)));
      const std::size_t start = std::exchange(at, at + name.size());
      if (!is_macro_name(name)) continue;
      const std::size_t end = form[at] == '(' ? form.find(')', at) : nowhere;
      for (const std::string_view value : values_of(name, own_text)) {
        std::string next =
            end != nowhere && value.starts_with('(')
                ? concat(form.substr(0, start), called(value, form.substr(at + 1, end - at - 1)),
                         form.substr(end + 1))
                : concat(form.substr(0, start), value, form.substr(at));
        if (forms.size() < max_forms && next.size() < longest_operand &&
            std::ranges::count(forms, next) == 0)
          forms.push_back(std::move(next));
      }
    }
  }
  return names;
}

}  // namespace kiln::proto
