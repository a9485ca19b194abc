#include "server/daemon/pch/pch_plan.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/source/lexer.hpp"
#include "server/daemon/key/key.hpp"
#include "server/daemon/pch/prefix.hpp"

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
    return is_macro_option(other) && macro_name(other) == name;
  };
  if (!option.starts_with(define_option) || std::ranges::count_if(task.options, same_name) != 1)
    return std::nullopt;
  const std::string rest = option.substr(define_option.size() + name.size());
  const std::string value = rest.empty() ? "1" : rest.substr(1);
  if (rest.starts_with('(') || !can_be_open(name, value)) return std::nullopt;
  return OpenMacro{std::string(name), value, placeholder_for(name), true};
}

// Each `#define NAME VALUE` in `prefix` that could be left open, by the offset of its value.
std::map<std::size_t, OpenMacro> macros_in(std::string_view prefix) {
  std::map<std::size_t, OpenMacro> macros;
  for (Lexer lexer(prefix); lexer.next().is("#"); lexer.finish_line()) {
    if (!lexer.next().is("define")) continue;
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
    if (!can_be_open(name.raw, value)) continue;
    macros[start] = {std::string(name.raw), std::string(value),
                     placeholder_for(std::to_string(macros.size())), false};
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

// A guess at the user's files that a growing prefix reads: those with the file name of an include.
// It only steers what is built. What a PCH really read is recorded when it is built.
class Reach {
 public:
  Reach(const proto::SourceSet& sources, Names macros) : unused_(std::move(macros)) {
    for (const auto& entry : sources.entries) {
      if (entry.first != sources.main && entry.second.contents)
        unreached_.emplace(file_name_of(entry.first), &entry);
    }
  }

  void extend_to(std::string_view prefix) {
    Hasher hasher;
    hasher.add(files_);
    note_uses(prefix, unused_, used_);
    std::vector<proto::Include> pending = proto::scan_includes(prefix);
    includes_.clear();
    for (const proto::Include& include : pending) includes_.push_back(include.name);
    while (!pending.empty()) {
      const std::string name(file_name_of(pending.back().name));
      pending.pop_back();
      while (const auto file = unreached_.extract(name)) {
        const auto& [path, entry] = *file.mapped();
        add_entry(hasher, path, entry);
        note_uses(entry.contents->text(), unused_, used_);
        const std::vector<proto::Include>& more = entry.contents->includes();
        pending.insert(pending.end(), more.begin(), more.end());
      }
    }
    files_ = hasher.finish();
  }

  [[nodiscard]] bool uses(std::string_view macro) const { return used_.contains(macro); }
  [[nodiscard]] const Digest& files() const { return files_; }
  [[nodiscard]] const std::vector<std::string>& includes() const { return includes_; }

 private:
  std::multimap<std::string, const std::pair<const std::string, proto::SourceEntry>*> unreached_;
  Names unused_;
  Names used_;
  Digest files_{};
  std::vector<std::string> includes_;
};

class Planner {
 public:
  Planner(const Task& task, const Digest& context, std::string_view longest)
      : task_(task), context_(context), source_(longest), defined_(macros_in(longest)) {
    for (const std::string& option : task.options) {
      if (is_macro_option(option)) given_.emplace_back(option, macro_in(option, task));
    }
  }

  [[nodiscard]] Names macro_names() const {
    Names names;
    for (const auto& [offset, macro] : defined_) names.insert(macro.name);
    for (const auto& [option, macro] : given_) {
      if (macro) names.insert(macro->name);
    }
    return names;
  }

  [[nodiscard]] PchPlan plan(const Prefix& prefix, const Reach& reach, bool opening) const {
    PchPlan plan;
    plan.bytes = prefix.bytes;
    std::size_t copied = 0;
    for (const auto& [offset, macro] : defined_) {
      if (!opening || offset >= prefix.bytes || reach.uses(macro.name)) continue;
      plan.text += concat(source_.substr(copied, offset - copied), macro.placeholder);
      copied = offset + macro.value.size();
      plan.open_macros.push_back(macro);
    }
    plan.text += source_.substr(copied, prefix.bytes - copied);
    for (const auto& [option, macro] : given_) {
      if (opening && macro && !reach.uses(macro->name)) {
        plan.open_macros.push_back(*macro);
      } else {
        plan.fixed_macros.push_back(option);
      }
    }

    plan.name =
        Hasher()
            .add(context_)
            .add(plan.options({}))
            .add(copied == 0 ? prefix.identity : concat('+', task_.sources.main, '\n', plan.text))
            .finish();
    plan.build_key = Hasher().add(plan.name).add(plan.open_options()).add(reach.files()).finish();
    plan.includes_key = Hasher().add(context_).add(reach.includes()).finish();
    return plan;
  }

 private:
  const Task& task_;
  Digest context_;
  std::string_view source_;
  std::map<std::size_t, OpenMacro> defined_;
  std::vector<std::pair<std::string, std::optional<OpenMacro>>> given_;
};

bool is_added(const OpenMacro& macro, std::span<const std::string> built_with) {
  return macro.from_option && std::ranges::find(built_with, macro.name) == built_with.end();
}

}  // namespace

std::vector<std::string> PchPlan::open_options() const {
  std::vector<std::string> names;
  for (const OpenMacro& macro : open_macros) {
    if (macro.from_option) names.push_back(macro.name);
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> PchPlan::options(std::span<const std::string> built_with) const {
  std::vector<std::string> options = fixed_macros;
  const auto poison_value = [&](const std::string& placeholder) {
    options.push_back(concat(define_option, placeholder, '=', poison));
  };
  for (const OpenMacro& macro : open_macros) {
    if (!macro.from_option) poison_value(macro.placeholder);
  }
  for (const std::string& macro : built_with) {
    options.push_back(concat(define_option, macro, '=', placeholder_for(macro)));
    poison_value(placeholder_for(macro));
  }
  if (options.size() > fixed_macros.size()) options.push_back(concat(define_option, poison_macro));
  return options;
}

std::string PchPlan::resumption(std::span<const std::string> built_with) const {
  if (open_macros.empty()) return text;
  std::string resumed = text + '\n';
  for (const OpenMacro& macro : open_macros) {
    resumed += is_added(macro, built_with)
                   ? concat("#define ", macro.name)
                   : concat("#undef ", macro.placeholder, "\n#define ", macro.placeholder);
    resumed += concat(' ', macro.value, '\n');
  }
  return concat(resumed, "#line ", std::ranges::count(text, '\n') + 1, '\n');
}

bool PchPlan::redefines_open_macro(std::string_view log) const {
  return std::ranges::any_of(open_macros, [&](const OpenMacro& macro) {
    return log.find(concat("redefinition of macro \"", macro.name, '"')) != std::string_view::npos;
  });
}

bool is_macro_option(std::string_view option) {
  return option.starts_with(define_option) || option.starts_with(undefine_option);
}

std::vector<PchPlan> plans_for(const Task& task, const Digest& context, bool exact_text) {
  const std::string_view source = task.sources.main_contents().text();
  std::vector<Prefix> prefixes =
      prefixes_of(source, task.call ? task.call->name : task.sources.main);
  if (prefixes.empty()) return {};
  const Planner planner(task, context, source.substr(0, prefixes.front().bytes));
  Reach reach(task.sources, planner.macro_names());

  std::vector<PchPlan> plans;
  std::ranges::reverse(prefixes);
  for (Prefix& prefix : prefixes) {
    if (exact_text || task.call) prefix.identity += concat('=', source.substr(0, prefix.bytes));
    reach.extend_to(source.substr(0, prefix.bytes));
    plans.push_back(planner.plan(prefix, reach, false));
    if (task.call) continue;  // An open macro could change its log.
    PchPlan open = planner.plan(prefix, reach, true);
    if (!open.open_macros.empty()) plans.push_back(std::move(open));
  }
  std::ranges::reverse(plans);
  return plans;
}

}  // namespace kiln::server
