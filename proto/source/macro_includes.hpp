#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

/// Guesses at the headers that macros name. A wrong guess costs a look-up, and a missing one costs
/// a compile, since the compiler's own look-ups decide. So these read text loosely, and fast.
namespace kiln::proto {

/// The directives of one text that bear on a guess. They point into the text.
struct MacroLines {
  std::vector<std::string_view> includes;     ///< Each operand that a scan of the includes misses.
  std::vector<std::string_view> definitions;  ///< What follows each `#define`.

  static MacroLines of(std::string_view text);
};

/// Whether such a definition seems to stand for a path.
bool defines_a_path(std::string_view definition);

/// Expands the operand of an include in every way that some texts define its macros.
class MacroGuesses {
 public:
  /// The texts must outlive this.
  explicit MacroGuesses(std::vector<const MacroLines*> texts) : texts_(std::move(texts)) {}

  /// The names that it may stand for. A definition in `own_text` hides those in the other texts.
  std::vector<std::string> names_for(std::string_view operand, const MacroLines& own_text);

 private:
  std::vector<std::string_view> values_of(const std::string& macro, const MacroLines& own_text);

  std::vector<const MacroLines*> texts_;
  std::map<std::string, std::vector<std::string_view>> values_;
};

}  // namespace kiln::proto
