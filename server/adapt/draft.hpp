#pragma once

#include <map>
#include <set>

#include "proto/diagnostics.hpp"
#include "server/adapt/declarations.hpp"
#include "server/job.hpp"

namespace kiln::server {

/// One of the user's files, with the compiler's errors on its tokens. No edit moves a line.
class DraftFile {
 public:
  DraftFile(std::string name, std::string text, MacroBodies& macros);

  std::string path;
  PlainTokens plain;
  std::vector<Declaration> declarations;

  [[nodiscard]] const PlainToken& token(std::size_t at) const { return plain.tokens[at]; }
  [[nodiscard]] Tokens tokens(std::size_t begin, std::size_t end) const {
    return Tokens(plain.tokens).subspan(begin, end - begin);
  }

  void add_error(const proto::Diagnostic& error);
  [[nodiscard]] bool has_errors() const { return has_errors_; }

  /// The first error among these tokens that is not a refusal; null if there is none.
  [[nodiscard]] const std::string* error_in(std::size_t begin, std::size_t end) const;
  [[nodiscard]] const std::string* error_in(const Declaration& one) const {
    return error_in(one.begin, one.end);
  }

  /// Whether NVRTC took a name among these tokens for that of a host function or variable.
  [[nodiscard]] bool is_refused(std::size_t begin, std::size_t end) const;

  /// Blanks tokens. Those in branches that the parser left out go with their neighbours.
  void blank(std::size_t begin, std::size_t end);
  void blank(const PlainToken& token);

  /// Undoes the blanking of one token.
  void keep(const PlainToken& token);

  /// `text` is one line, and goes just before the token.
  void insert(const PlainToken& token, std::string_view text);

  void replace(std::size_t begin, std::size_t end, std::string_view text) {
    blank(begin, end);
    insert(token(begin), text);
  }

  [[nodiscard]] bool is_changed() const { return is_changed_; }
  [[nodiscard]] std::string edited() const;

 private:
  std::string original_;
  std::string text_;
  std::map<std::size_t, std::string> insertions_;  // By offset.
  std::map<std::size_t, std::string> errors_;      // By token.
  std::set<std::size_t> refusals_;
  bool has_errors_ = false;
  bool is_changed_ = false;
};

/// Whether NVRTC gave `error` for the mere presence of a host function or variable.
bool is_refusal(const proto::Diagnostic& error);

/// A failed job's files, parsed and open to edits.
class Draft {
 public:
  Draft(const Job& job, std::span<const proto::Diagnostic> errors);

  MacroBodies given_macros;  ///< Those of the options.
  MacroBodies macros;        ///< Those, and the files'.
  std::vector<DraftFile> files;
  Vocabulary words;

  [[nodiscard]] bool is_changed() const;

  /// The job with the edits.
  [[nodiscard]] Job edited() const;

 private:
  const Job& job_;
};

}  // namespace kiln::server
