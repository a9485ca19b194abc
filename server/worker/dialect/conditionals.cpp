#include "server/worker/dialect/conditionals.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kiln::server {
namespace {

using enum MacroKind;

// NVRTC, or the stand-ins, give these as something other than a number.
constexpr std::string_view no_numbers =
    "NULL PRI* NV_* __THROW __noinline__ __volatile__ __asm__ __extension__ __builtin_* register "
    "__*_TYPE__";

void note_probes(Tokens directive, std::set<std::string>& probed) {
  for (std::size_t at = 0; at < directive.size(); ++at) {
    if (!directive[at].is_among("__has_include __has_include_next") || !directive[at + 1].is("("))
      continue;
    const std::string name = directive.part(at + 2, directive.after(at + 1) - 1).spelled();
    const bool is_spelled = name.size() > 2 && (name.starts_with('<') || name.starts_with('"')) &&
                            !directive[0].is("define");
    probed.insert(is_spelled ? name.substr(1, name.size() - 2) : "*");
  }
}

}  // namespace

std::string depends_on(std::string_view macro) {
  return concat("depends on ", macro, ", which nvcc and NVRTC define differently");
}

Conditionals::Conditionals(const orders::DialectT& dialect, std::span<const std::string> options)
    : dialect_(dialect) {
  for (const std::string& option : options) {
    if (matches_any(option, "--std=c++03 --std=c++11 --std=c++14")) has_cxx17_ = false;
    // Compilers still differ in how much of it they have, and in the number that they give it.
    if (option == "--std=c++23") {
      doubt_language_features();
      kinds_["__cplusplus"] = value_differs;
    }
    if (option == "--std=c++20") {
      for (const char* name : {"__cpp_constexpr", "__cpp_concepts", "__cpp_char8_t"})
        kinds_[name] = value_differs;
    }
    if (!matches_any(option, "--define-macro=* --undefine-macro=*")) continue;
    const std::string rest = option.substr(option.find('=') + 1);
    const std::string name = rest.substr(0, rest.find_first_of("=("));
    if (kind_of_macro(name) == nvcc_defines) kinds_[name] = nvcc_may_define;
    own_names_.insert(name);
  }
  if (!dialect.host_flags) return;
  for (const char* name : {"__EXCEPTIONS", "__cpp_exceptions", "__cpp_rtti"})
    kinds_[name] = nvrtc_defines;
}

MacroKind Conditionals::kind_of(const PlacedToken& token) {
  return token.is_word() ? kind_of(token.text()) : agrees;
}

MacroKind Conditionals::kind_of(const std::string& macro) {
  const auto [known, is_new] = kinds_.try_emplace(macro);
  MacroKind& kind = known->second;
  if (is_new) kind = kind_of_macro(known->first);
  if (doubts_features_ && known->first.starts_with("__cpp_")) kind = nvrtc_defines;
  if (kind == header_may_define)
    kind = dialect_.standard_headers ? nvcc_may_define : cccl_may_define;
  if (kind == cccl_may_define) kind = dialect_.cccl_headers ? nvcc_may_define : agrees;
  if (kind == flag_may_define) kind = dialect_.host_flags ? nvcc_may_define : agrees;
  return kind;
}

std::string Conditionals::defined_test(const PlacedToken& name, Edits& edits) {
  const MacroKind kind = kind_of(name);
  if (kind == nvcc_defines) return " 1 ";
  const std::string division = edits.division_for(name, depends_on(name.text()));
  return concat("(defined(", name.text(), kind == nvrtc_defines ? ")&&" : ")||", division, ')');
}

// NVRTC warns of the value of a macro that it lacks, so this is for those that it has.
void Conditionals::guard_value(Tokens directive, std::size_t at, Edits& edits) {
  const PlacedToken& name = directive[at];
  const MacroKind kind = kind_of(name);
  if (asks_the_front_end(directive, at)) {
    edits.insert(name, edits.division_for(name, depends_on(name.text())) + '*');
  } else if (name.is("__NVCC__") && kind == nvcc_defines) {
    edits.replace(directive.part(at, at + 1), " 1 ");
  } else if ((kind == value_differs || kind == nvrtc_defines) && !directive[at + 1].is("(")) {
    edits.replace(directive.part(at, at + 1), edits.division_for(name, depends_on(name.text())));
  }
}

// The two front ends know different attributes and builtins, but for these. They give `nodiscard`
// different values, and NVRTC has it only from C++17 on.
bool Conditionals::asks_the_front_end(Tokens tokens, std::size_t at) const {
  const bool is_only_tested = tokens[0].is_among("if elif") &&
                              (at + 4 == tokens.size() || tokens[at + 4].is_among("& |")) &&
                              tokens[at - 1].is_among("if elif & | !");
  const bool agrees_on_it =
      tokens[at + 2].is_among("deprecated fallthrough maybe_unused noreturn") ||
      (tokens[at + 2].is("nodiscard") && is_only_tested && has_cxx17_);
  return tokens[at].is_among(
             "__has_attribute __has_cpp_attribute __has_c_attribute __has_builtin __has_feature "
             "__has_extension") &&
         tokens[at + 1].is("(") && !(tokens[at].is("__has_cpp_attribute") && agrees_on_it);
}

void Conditionals::guard_condition(Tokens directive, Edits& edits) {
  for (std::size_t at = 1; at < directive.size();) {
    std::size_t next = at + 1;
    if (directive[at].is("defined")) {
      const PlacedToken& name = directive[directive[next].is("(") ? next + 1 : next];
      next = directive.after(next);
      if (kind_of(name) != agrees)
        edits.replace(directive.part(at, next), defined_test(name, edits));
    } else if (directive[at].is_among("__has_include __has_include_next")) {
      next = directive.after(next);
    } else {
      guard_value(directive, at, edits);
    }
    at = next;
  }
}

// A macro can carry a doubtful name into any conditional. `(void(),NAME)` has the name's value in
// code, and is an error in a conditional.
void Conditionals::guard_body(Tokens directive, Edits& edits) {
  const Tokens body = macro_body(directive);
  const Tokens head = directive.part(1, directive.size() - body.size());
  const auto is_only_for_code = [](const PlacedToken& token) {
    return token.is_among("; { [ \"*");
  };
  if (std::ranges::any_of(body, is_only_for_code) &&
      std::ranges::none_of(body, [](const auto& token) { return token.is("__has_include"); }))
    return;
  for (std::size_t at = 0; at < body.size(); ++at) {
    const PlacedToken& name = body[at];
    const auto is_name = [&](const PlacedToken& token) { return token.is(name.text()); };
    if (name.is("defined")) {
      const PlacedToken& tested = body[body[at + 1].is("(") ? at + 2 : at + 1];
      const std::size_t end = body.after(at + 1);
      if (kind_of(tested) != agrees) edits.replace(body.part(at, end), defined_test(tested, edits));
      at = end - 1;
    } else if (asks_the_front_end(body, at)) {
      edits.insert(name, edits.marker_for(name, depends_on(name.text())) + "/0*");
    } else if ((kind_of(name) == nvrtc_defines || kind_of(name) == value_differs) &&
               !name.is_among(no_numbers) && !body[at + 1].is_among("( #") &&
               !body[at - 1].is_among("# .") && std::ranges::none_of(head, is_name)) {
      edits.replace(body.part(at, at + 1), concat("(void(),", name.text(), ')'));
    }
  }
}

// A macro can paste or quote its argument, as IS_ENABLED(__NVCC__) does. Then NVRTC says nothing of
// a name that only nvcc defines.
void Conditionals::guard_arguments(Tokens tokens, Edits& edits) {
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const PlacedToken& callee = tokens[at];
    if (!callee.is_word() || !tokens[at + 1].is("(") || tokens[at - 1].is("#")) continue;
    const auto is_lower = [](char letter) { return letter >= 'a' && letter <= 'z'; };
    const Tokens call = tokens.part(at + 1, tokens.after(at + 1));
    for (std::size_t word = 1; word < call.size(); word = call.after(word)) {
      if (!call[word - 1].is_among("( ,") || !call[word + 1].is_among(", )")) continue;
      const std::string macro = host_macro_behind(call[word]);
      if (macro.empty()) continue;
      if (std::ranges::any_of(callee.raw, is_lower) && !is_own(callee.text())) break;
      edits.insert(callee, edits.marker_for(callee, depends_on(macro)) + "/0*");
      break;
    }
  }
}

std::string Conditionals::host_macro_behind(const PlacedToken& word) {
  if (const auto alias = aliases_.find(word.text()); alias != aliases_.end()) return alias->second;
  const MacroKind kind = kind_of(word);
  if (kind != nvcc_defines && kind != nvcc_may_define) return {};
  const MacroKind listed = kind_of_macro(word.text());  // A stand-in may define a header's.
  const bool is_only_nvccs = listed != header_may_define && listed != cccl_may_define;
  return is_only_nvccs && !word.is_among("FP_* __SIZEOF_* __*_TYPE__") && !is_own(word.text())
             ? word.text()
             : "";
}

bool Conditionals::is_own(const std::string& name) {
  const bool is_found = own_names_.contains(name);
  if (!headers_names_.contains(name)) (is_found ? found_own_ : found_not_own_).insert(name);
  return is_found;
}

void Conditionals::begin_headers() {
  has_guarded_a_header_ = false;
  aliases_before_headers_ = aliases_;
  found_own_.clear();
  found_not_own_.clear();
  headers_names_.clear();
}

bool Conditionals::take_over(const Conditionals& earlier) {
  if (!earlier.has_guarded_a_header_) return true;
  const auto is_own_here = [&](const std::string& name) { return own_names_.contains(name); };
  if (aliases_ != earlier.aliases_before_headers_ ||
      !std::ranges::all_of(earlier.found_own_, is_own_here) ||
      std::ranges::any_of(earlier.found_not_own_, is_own_here))
    return false;
  has_guarded_a_header_ = true;
  aliases_ = earlier.aliases_;
  found_own_ = earlier.found_own_;
  found_not_own_ = earlier.found_not_own_;
  headers_names_ = earlier.headers_names_;
  own_names_.insert(headers_names_.begin(), headers_names_.end());
  return true;
}

void Conditionals::guard(const TokenizedFile& file, Edits& edits, std::set<std::string>& probed) {
  has_guarded_a_header_ = true;
  for (const Tokens directive : file.directives) {
    if (!directive[0].is("define")) continue;
    headers_names_.insert(directive[1].text());
    own_names_.insert(directive[1].text());
    if (directive.size() != 3) continue;
    if (std::string macro = host_macro_behind(directive[2]); !macro.empty())
      aliases_[directive[1].text()] = std::move(macro);
  }
  guard_arguments(file.code, edits);

  for (const Tokens directive : file.directives) {
    const PlacedToken& verb = directive[0];
    const PlacedToken& name = directive[1];
    if (verb.is_among("if elif")) guard_arguments(directive, edits);
    if (verb.is("define")) guard_arguments(macro_body(directive), edits);
    note_probes(directive, probed);
    if (verb.is_among("if elif")) {
      guard_condition(directive, edits);
    } else if (verb.is("define")) {
      guard_body(directive, edits);
    } else if (verb.is_among("ifdef ifndef") && kind_of(name) != agrees) {
      edits.replace(directive.part(0, 2),
                    concat(verb.is("ifdef") ? "if " : "if !", defined_test(name, edits)));
    } else if (verb.is_among("elifdef elifndef")) {
      edits.replace(directive,
                    "elif " + edits.division_for(
                                  verb, concat("has #", verb.text(), ", which NVRTC passes over")));
    } else if (verb.is("undef") && kind_of(name) == nvcc_defines) {
      edits.replace(directive, "error " + edits.marker_for(name, depends_on(name.text())));
    }
  }
}

}  // namespace kiln::server
