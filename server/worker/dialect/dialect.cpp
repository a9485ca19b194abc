#include "server/worker/dialect/dialect.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/values/diagnostics.hpp"
#include "server/scan/stand_ins.hpp"
#include "server/scan/survey.hpp"
#include "server/worker/dialect/declarations.hpp"
#include "server/worker/dialect/layout.hpp"
#include "server/worker/dialect/literals.hpp"
#include "server/worker/dialect/variadics.hpp"

namespace kiln::server {
namespace {

constexpr std::string_view define_option = "--define-macro=";
constexpr std::string_view undefine_option = "--undefine-macro=";

#ifdef __aarch64__
constexpr std::string_view processor_macros = "#define __aarch64__ 1\n";
#else
constexpr std::string_view processor_macros =
    "#define __x86_64__ 1\n#define __x86_64 1\n#define __amd64__ 1\n#define __amd64 1\n";
#endif

// g++ goes on with a `//` comment even if blanks follow its backslash. Nothing if there is no such.
std::optional<std::string> with_comments_joined(std::string_view text) {
  std::optional<std::string> joined;
  proto::Lexer lexer(text);
  proto::Token token;  // The first that ends after the backslash. A raw string may hold that.
  for (std::size_t at = text.find("//"); at != std::string_view::npos;) {
    const std::size_t end = std::min(text.find('\n', at), text.size());
    const std::size_t last = text.find_last_not_of(" \t", end - 1);
    if (text[last] == '\\' && last + 1 < end) {
      while (lexer.offset() <= last && lexer.offset() < text.size()) token = lexer.next();
      if (token.kind != proto::Token::Kind::literal || token.raw.data() > &text[last]) {
        if (!joined) joined = text;
        std::swap((*joined)[last], (*joined)[end - 1]);
      }
    }
    at = text.find("//", end);
  }
  return joined;
}

// The guards know a directive only by its `#`.
void guard_digraphs(Tokens code, Edits& edits) {
  for (std::size_t at = 0; at < code.size(); ++at) {
    if (code[at].starts_line && code[at].is("%") && code[at + 1].is(":"))
      edits.insert(code[at], concat("static_assert(",
                                    edits.marker_for(code[at], "starts a directive with a digraph"),
                                    ",\"\");"));
  }
}

}  // namespace

Dialect::Dialect(const orders::DialectT& settings, std::span<const std::string> options,
                 std::string main)
    : settings_(settings),
      main_(std::move(main)),
      is_cxx20_(std::ranges::any_of(
          options, [](const std::string& option) { return option.starts_with("--std=c++2"); })),
      conditionals_(settings, options) {
  // The compiler's own macros can be undefined by an option. Those of its headers come back.
  std::set<std::string> undefined;
  for (const std::string& option : options) {
    const std::string rest = option.substr(option.find('=') + 1);
    if (option.starts_with(undefine_option) && rest.starts_with('_')) undefined.insert(rest);
    if (option.starts_with(define_option))
      undefined.erase(rest.substr(0, rest.find_first_of("=(")));
  }
  for (const std::string& name : undefined) undefined_ += concat("#undef ", name, '\n');
  is_iso_ = std::ranges::any_of(
      options, [](const std::string& option) { return option.starts_with("--std="); });
}

void Dialect::add_options(std::vector<std::string>& options) {
  for (std::string& option : options) {
    const std::size_t equals = option.find('=', define_option.size());
    if (!option.starts_with(define_option) || equals == std::string::npos) continue;
    const std::string head =
        concat("#define ", option.substr(define_option.size(), equals - define_option.size()), ' ');
    if (const auto text = guarded("<command-line>", head + option.substr(equals + 1)))
      option.replace(equals + 1, std::string::npos, text->substr(head.size()));
  }
  // The stand-ins need C++14, which gives a C++11 source the same meaning but for these macros,
  // and for what guard_constexpr_members stops.
  if (const auto cxx11 = std::ranges::find(options, "--std=c++11");
      cxx11 != options.end() &&
      (settings_.standard_headers || settings_.supplied.find("#include") != std::string::npos)) {
    *cxx11 = "--std=c++14";
    options.insert(options.end(),
                   {"--undefine-macro=__cplusplus", "--define-macro=__cplusplus=201103L"});
    conditionals_.doubt_language_features();
    is_raised_ = true;
  }
  warnings_.change_options(options);
  // NVRTC warns of an option that is given twice.
  for (const char* option :
       {"--device-as-default-execution-space", "--device-int128", "-Xcudafe=--extended-lambda"}) {
    if (std::ranges::count(options, option) == 0) options.emplace_back(option);
  }
  options.push_back(concat("--include-path=", stand_in_folder, '/', cccl_stand_ins));
  options.push_back(concat("--pre-include=", stand_in_folder, '/', supplied_header));
}

std::string Dialect::supplied() const {
  return concat(processor_macros, settings_.host_integers ? "#define __KILN_HOST_INTEGERS\n" : "",
                is_iso_ ? "#define __KILN_ISO\n" : "", "#include \"kiln-prelude.h\"\n", undefined_,
                settings_.supplied);
}

std::optional<std::string> Dialect::guarded(const std::string& path, std::string_view text) {
  std::optional<std::string> joined = with_comments_joined(text);
  if (joined) text = *joined;
  const TokenizedFile file(text);
  Edits edits(path, doubts_);
  guard_digraphs(file.code, edits);
  const auto holds_it = [&](const std::string& folder) { return is_within(path, folder); };
  if (path == main_ ? settings_.main_knows_nvrtc : knows_nvrtc(text)) {
    // It keeps its conditionals.
  } else if (path != main_ && std::ranges::any_of(settings_.nvrtc_folders, holds_it)) {
    has_doubts_[path] = false;
    std::vector<Doubt> doubts;
    std::set<std::string> probed;
    Edits unmade(path, doubts);
    conditionals_.guard(file, unmade, probed);
    if (!unmade.empty() || !probed.empty()) spared_.insert(path);
  } else {
    has_doubts_[path] = true;
    conditionals_.guard(file, edits, probed_);
    Warnings::guard(file, edits);
    guard_own_pow(file.code, edits);
    for (const Tokens directive : file.directives) {
      if (directive[0].is("define")) guard_variadics(directive, is_iso_, is_cxx20_, edits);
      const std::string_view name = directive[directive.size() - 1].raw;
      if (directive[0].is_among(line_directives) && name.starts_with('"') && name.size() > 1)
        line_names_.emplace(file_name_of(name.substr(1, name.size() - 2)));
    }
  }

  if (is_raised_) guard_constexpr_members(file, edits);
  guard_layouts(file, {.is_cxx20 = is_cxx20_, .is_main = path == main_}, edits);
  guard_literals(file.code, edits);
  for (const Tokens directive : file.directives) {
    if (directive[0].is("define")) guard_macro_literals(directive, edits);
    if (directive[0].is_among("if elif")) guard_literals(directive, edits);
  }
  if (edits.empty()) return joined;
  return edits.applied_to(text);
}

bool Dialect::leaves_alone(const std::string& macro) {
  const std::string line = concat("#define ", macro, '\n');
  return conditionals_.kind_of(macro.substr(0, macro.find(' '))) == MacroKind::agrees &&
         !Dialect(*this).guarded("<command-line>", line);
}

bool Dialect::take_over(const Dialect& earlier) {
  // What the earlier stage said of its part of the main file, this one has said again.
  const auto is_of_main = [&](const Doubt& doubt) { return doubt.file == earlier.main_; };
  std::ranges::remove_copy_if(earlier.doubts_, std::back_inserter(doubts_), is_of_main);
  for (const auto& file : earlier.has_doubts_) {
    if (file.first != earlier.main_) has_doubts_.insert(file);
  }
  line_names_.insert(earlier.line_names_.begin(), earlier.line_names_.end());
  probed_.insert(earlier.probed_.begin(), earlier.probed_.end());
  spared_ = earlier.spared_;
  return conditionals_.take_over(earlier.conditionals_);
}

std::string Dialect::guarded_main(const std::string& text) {
  std::string result = guarded(main_, text).value_or(text);
  conditionals_.begin_headers();
  return result;
}

std::string Dialect::stop_in(std::string_view log) const {
  for (const proto::Diagnostic& error : proto::errors_in(log)) {
    const Doubt* found = nullptr;
    if (error.text.find(variadic_check) != std::string::npos)
      return concat(error.file, ':', error.line,
                    " uses a variadic macro that NVRTC could expand differently");
    if (error.text.find(Edits::marker_prefix) != std::string::npos) {
      const auto doubt = std::ranges::find_if(doubts_, [&](const Doubt& each) {
        return error.text.find(each.marker()) != std::string::npos;
      });
      if (doubt == doubts_.end())
        return concat(error.file, ':', error.line,
                      " uses a macro that NVRTC would read differently");
      found = &*doubt;
    } else if (error.text.starts_with("division by zero")) {
      const auto doubt = std::ranges::find_if(doubts_, [&](const Doubt& each) {
        return each.in_condition && each.line == error.line &&
               file_name_of(each.file) == file_name_of(error.file);
      });
      if (doubt != doubts_.end()) found = &*doubt;
    }
    if (found != nullptr) return printable(concat(found->file, ':', found->line, ' ', found->what));
  }
  return {};
}

std::string Dialect::stop_among_warnings(orders::OutputsT& outputs,
                                         const std::function<std::string(std::string_view)>& tidy) {
  std::string stop;
  warnings_.sift(outputs, [&](const Warnings::Sign& sign) {
    if (!stop.empty() ||
        (!sign.macro.empty() && conditionals_.kind_of(sign.macro) == MacroKind::agrees))
      return;
    for (const proto::Diagnostic& warning : proto::diagnostics_in(tidy(sign.line))) {
      const std::string place = concat(warning.file, ':', warning.line, ' ');
      const auto file = has_doubts_.find(normal_path(warning.file));
      const bool is_renamed = line_names_.contains(file_name_of(warning.file));
      if (sign.macro.empty()) {
        if (is_renamed || warning.file.starts_with('@')) stop = concat(place, differs_in_layout);
      } else if (is_renamed || (file != has_doubts_.end() && file->second)) {
        stop = place + depends_on(sign.macro);
      } else if (file != has_doubts_.end()) {
        spared_.insert(file->first);
      }
    }
  });
  if (!stop.empty()) outputs.succeeded = false;
  return stop;
}

void Dialect::add_lookups(orders::LookupsT& lookups) const {
  lookups.probed.assign(probed_.begin(), probed_.end());
  lookups.spared.assign(spared_.begin(), spared_.end());
}

}  // namespace kiln::server
