#include "server/adapt/gnu_extensions.hpp"

#include <algorithm>

#include "proto/text.hpp"
#include "server/adapt/draft.hpp"

namespace kiln::server {
namespace {

constexpr std::string_view no_expression = "expected an expression";
constexpr std::string_view not_constant = "dynamic initialization is not supported";

// `{.name = `, on which a line's first error falls.
bool fails_on_a_designator(const DraftFile& file) {
  for (std::size_t at = 1; at + 2 < file.plain.tokens.size(); ++at) {
    if (file.token(at).text == "." && among(file.token(at - 1).text, {"{", ","}) &&
        file.token(at + 1).is_word() && file.error_in(at, at + 1) != nullptr)
      return true;
  }
  return false;
}

// `(float2){1, 2}` becomes `float2 {1, 2}`.
bool unwrap_compound_literals(DraftFile& file) {
  bool found = false;
  for (std::size_t at = 1; at + 3 < file.plain.tokens.size(); ++at) {
    const PlainToken& before = file.token(at - 1);
    if (file.token(at).text != "(" || (before.is_word() && before.text != "return") ||
        among(before.text, {"]", ")", ">"}))
      continue;
    const std::size_t close = file.token(at + 1).text == "struct" ? at + 3 : at + 2;
    if (file.token(at).partner != close || close + 1 == file.plain.tokens.size() ||
        file.token(close + 1).text != "{" || file.error_in(close + 1, close + 2) == nullptr)
      continue;
    file.blank(at, close - 1);
    file.blank(close, close + 1);
    found = true;
  }
  return found;
}

// Only those made of numbers and of one another, so that none stops compiling.
bool make_floats_constexpr(Draft& draft) {
  Names constants;
  for (const DraftFile& file : draft.files) {
    for (const Declaration& one : file.declarations) {
      if (one.kind == Declaration::Kind::variable && one.constant && !one.device)
        constants.insert(one.names.begin(), one.names.end());
    }
  }
  const auto is_plain = [&](const PlainToken& token) {
    return !token.is_word() || constants.contains(token.text) ||
           draft.words.known.contains(token.text) || token.text.starts_with("M_") ||
           among(token.text, {"float", "double", "static_cast"});
  };
  bool found = false;
  for (DraftFile& file : draft.files) {
    for (const Declaration& one : file.declarations) {
      const std::size_t at = one.begin + (one.is_static ? 1 : 0);
      if (one.kind != Declaration::Kind::variable || at + 3 >= one.end ||
          !among(spelled(file.tokens(at, at + 2)), {"const float", "const double"}) ||
          file.token(at + 3).text != "=" ||
          !std::ranges::all_of(file.tokens(at + 2, one.end), is_plain))
        continue;
      file.replace(at, at + 1, "constexpr");
      found = true;
    }
  }
  return found;
}

}  // namespace

std::optional<Adapted> replace_gnu_extensions(const Job& job, std::string_view log) {
  const bool folds = log.find(not_constant) != std::string_view::npos;
  if (!folds && log.find(no_expression) == std::string_view::npos) return std::nullopt;
  std::vector<proto::Diagnostic> errors = proto::errors_in(log);
  std::erase_if(errors, [](const proto::Diagnostic& error) { return error.text != no_expression; });

  Draft draft(job, errors);
  std::set<std::string> taken;
  bool designates = false;
  for (DraftFile& file : draft.files) {
    if (!file.has_errors() || !file.plain.balanced) continue;
    designates |= fails_on_a_designator(file);
    if (unwrap_compound_literals(file)) taken.emplace("compound literals");
  }
  if (folds && make_floats_constexpr(draft)) taken.emplace("const floats (as constexpr)");

  Job next = draft.edited();
  if (designates && std::ranges::count(next.options, "--std=c++20") == 0) {
    std::erase_if(next.options,
                  [](const std::string& option) { return option.starts_with("--std="); });
    next.options.emplace_back("--std=c++20");
    taken.emplace("designated initialisers (as C++20)");
  }
  if (taken.empty()) return std::nullopt;
  return Adapted{
      .job = std::move(next),
      .note = proto::concat("As nvcc does, Kiln took ",
                            proto::join(std::vector(taken.begin(), taken.end()), ", "), '.')};
}

}  // namespace kiln::server
