#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "server/worker/dialect/conditionals.hpp"
#include "server/worker/dialect/warnings.hpp"

namespace kiln::server {

/// Makes one NVRTC compile read its source as nvcc would, or else fail.
///
/// It *adds* what nvcc has: stand-ins for the standard headers, and the macros and functions of
/// stand-ins/prelude.h. It *stops* NVRTC where the two could differ, by putting an error beside the
/// doubtful construct, so that only code which is reached counts. It takes no code away.
class Dialect {
 public:
  /// `options` are the compile's, and `main` is its main file's name in the trees.
  Dialect(const orders::DialectT& settings, std::span<const std::string> options, std::string main);

  /// Adds the options that come before the user's pre-includes and folders, and guards the macros.
  /// It comes before any other call.
  void add_options(std::vector<std::string>& options);

  /// The text of `supplied_header`.
  [[nodiscard]] std::string supplied() const;

  /// What NVRTC is to read for the file `path` of the trees. Nothing if that is `text` as it is.
  std::optional<std::string> guarded(const std::string& path, std::string_view text);

  /// The same for the main file, or its start. It comes before any other file.
  std::string guarded_main(const std::string& text);

  /// Whether a `#define` of "NAME VALUE" means the same wherever it stands.
  bool leaves_alone(const std::string& macro);

  /// Goes on with the headers that an earlier stage of this compile has read. It comes right after
  /// `guarded_main`. False if one of those would have been guarded otherwise for this main file.
  [[nodiscard]] bool take_over(const Dialect& earlier);

  /// "@0/k.cu:3 depends on ...", if an error in the tidied `log` is a stop. Else nothing.
  [[nodiscard]] std::string stop_in(std::string_view log) const;

  /// As `stop_in`, for what NVRTC only warns of; `outputs` has then failed. `tidy` gives a line of
  /// NVRTC's log the form and the paths that it has in a tidied one.
  std::string stop_among_warnings(orders::OutputsT& outputs,
                                  const std::function<std::string(std::string_view)>& tidy);

  void add_lookups(orders::LookupsT& lookups) const;

 private:
  orders::DialectT settings_;
  std::string main_;
  bool is_cxx20_;
  bool is_iso_;             // With any -std, nvcc leaves GNU's dialect for ISO's.
  bool is_raised_ = false;  // From C++11 to C++14.
  std::string undefined_;
  Conditionals conditionals_;
  Warnings warnings_;
  std::map<std::string, bool>
      has_doubts_;  // Of each file that does not know NVRTC; false if its folder does.
  std::set<std::string, std::less<>> line_names_;  // Those that `#line` gives to such files.
  std::vector<Doubt> doubts_;
  std::set<std::string> probed_;
  std::set<std::string> spared_;
};

}  // namespace kiln::server
