#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "proto/worker/orders_generated.h"
#include "server/worker/dialect/edits.hpp"
#include "server/worker/dialect/macros.hpp"

namespace kiln::server {

/// What a stop says of a source that tests `macro`.
std::string depends_on(std::string_view macro);

/// Gives a conditional nvcc's answer, or makes it an error where that answer is not known. The
/// preprocessor evaluates the error only if it evaluates the doubtful test.
class Conditionals {
 public:
  /// `options` are the compile's.
  Conditionals(const orders::DialectT& dialect, std::span<const std::string> options);

  /// `probed` gains the header of each `__has_include`, or `*` if a macro names it.
  void guard(const TokenizedFile& file, Edits& edits, std::set<std::string>& probed);

  MacroKind kind_of(const std::string& macro);

  /// For a source that the two compilers do not read under quite the same standard.
  void doubt_language_features() { doubts_features_ = true; }

  /// The options and the main file have been guarded, and only headers follow.
  void begin_headers();

  /// As Dialect::take_over.
  [[nodiscard]] bool take_over(const Conditionals& earlier);

 private:
  using Aliases = std::map<std::string, std::string>;

  bool is_own(const std::string& name);
  MacroKind kind_of(const PlacedToken& token);
  std::string defined_test(const PlacedToken& name, Edits& edits);
  [[nodiscard]] bool asks_the_front_end(Tokens tokens, std::size_t at) const;
  std::string host_macro_behind(const PlacedToken& word);
  void guard_arguments(Tokens tokens, Edits& edits);
  void guard_condition(Tokens directive, Edits& edits);
  void guard_value(Tokens directive, std::size_t at, Edits& edits);
  void guard_body(Tokens directive, Edits& edits);

  orders::DialectT dialect_;
  bool doubts_features_ = false;
  bool has_cxx17_ = true;
  std::unordered_map<std::string, MacroKind> kinds_;
  std::set<std::string> own_names_;  // The macros that an option or a file so far defines,
  Aliases aliases_;                  // and those that stand for one of nvcc's.

  // What the headers' guards have depended on.
  bool has_guarded_a_header_ = false;
  Aliases aliases_before_headers_;
  std::set<std::string> found_own_;
  std::set<std::string> found_not_own_;
  std::set<std::string> headers_names_;
};

}  // namespace kiln::server
