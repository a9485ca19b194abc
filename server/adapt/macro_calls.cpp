#include "server/adapt/macro_calls.hpp"

#include <algorithm>

namespace kiln::server {
namespace {

struct Macro {
  bool takes_arguments = false;
  std::vector<std::string> parameters;  ///< The last is `__VA_ARGS__` if it takes any number.
  Tokens body;

  static Macro from(Tokens definition) {
    Macro macro{.parameters = {}, .body = definition.subspan(1)};
    macro.takes_arguments = !macro.body.empty() && macro.body[0].text == "(" &&
                            macro.body[0].offset == definition[0].offset + definition[0].size;
    if (!macro.takes_arguments) return macro;
    const auto close = std::ranges::find(macro.body, ")", &PlainToken::text);
    for (auto token = macro.body.begin(); token != close; ++token) {
      if (token->is_word()) macro.parameters.push_back(token->text);
      if (token->text == "." && among((token - 1)->text, {"(", ","}))
        macro.parameters.emplace_back("__VA_ARGS__");
    }
    macro.body = close == macro.body.end() ? Tokens() : Tokens(close + 1, macro.body.end());
    return macro;
  }
};

class Expander {
 public:
  explicit Expander(Draft& draft) : draft_(draft) {
    for (const DraftFile& file : draft.files) {
      for (const auto& definition : file.plain.definitions)
        definitions_.emplace(definition[0].text, Definition{&file, definition});
    }
  }

  void visit(DraftFile& file, std::span<const Declaration> scope) {
    // After an error the compiler may skip the calls that follow, so those are written out too.
    bool has_failed = false;
    for (const Declaration& one : scope) {
      const bool fails = file.error_in(one) != nullptr || file.is_refused(one.begin, one.end);
      if (fails || has_failed) has_failed |= write_out(file, one.begin);
      if (fails) visit(file, one.members);
    }
  }

  Names written;

 private:
  struct Definition {
    const DraftFile* file;
    Tokens tokens;
  };

  /// The only one there is, or else the last before the call, if no `#if` can skip that.
  [[nodiscard]] std::optional<Macro> definition_at(const DraftFile& file,
                                                   const PlainToken& call) const {
    // The user's definition may be a fallback for one that is the toolkit's or an option's.
    if (call.text.starts_with("__") || draft_.given_macros.contains(call.text)) return std::nullopt;
    const auto [begin, end] = definitions_.equal_range(call.text);
    if (begin != end && std::next(begin) == end) return Macro::from(begin->second.tokens);
    Tokens last;
    for (auto each = begin; each != end; ++each) {
      const auto& [its_file, tokens] = each->second;
      if (its_file == &file && tokens[0].offset < call.offset) last = tokens;
    }
    if (last.empty() || !file.plain.encloses(last[0].branch, call.branch)) return std::nullopt;
    const auto include = std::ranges::lower_bound(file.plain.includes, last[0].offset);
    if (include != file.plain.includes.end() && *include < call.offset) return std::nullopt;
    return Macro::from(last);
  }

  static std::optional<std::vector<Tokens>> arguments_of(Tokens inside, const Macro& macro) {
    const bool is_variadic = !macro.parameters.empty() && macro.parameters.back() == "__VA_ARGS__";
    std::vector<Tokens> arguments;
    std::size_t start = 0;
    int depth = 0;
    for (std::size_t at = 0; at < inside.size(); ++at) {
      if (inside[at].text == "(") ++depth;
      if (inside[at].text == ")") --depth;
      if (inside[at].text != "," || depth > 0) continue;
      if (is_variadic && arguments.size() + 1 == macro.parameters.size()) break;
      arguments.push_back(inside.subspan(start, at - start));
      start = at + 1;
    }
    if (!macro.parameters.empty() || !inside.empty()) arguments.push_back(inside.subspan(start));
    if (arguments.size() != macro.parameters.size()) return std::nullopt;
    return arguments;
  }

  /// The preprocessor expands an argument before it passes that on to another macro, which may
  /// paste it. Writing the call out would skip that step.
  [[nodiscard]] bool is_plain(const PlainToken& call, const Macro& macro, Tokens inside) const {
    const auto is_macro = [&](const PlainToken& token) {
      return draft_.words.known.contains(token.text) ||
             among(token.text, {"__LINE__", "__COUNTER__"});
    };
    bool calls_a_macro = false;
    for (std::size_t at = 0; at < macro.body.size(); ++at) {
      if (among(macro.body[at].text, {call.text, "__VA_OPT__"})) return false;
      calls_a_macro |= at > 0 && macro.body[at].text == "(" && is_macro(macro.body[at - 1]);
    }
    const auto is_awkward = [&](const PlainToken& token) {
      return (calls_a_macro && is_macro(token)) || token.branch != call.branch;
    };
    std::vector<PlainToken> body(macro.body.begin(), macro.body.end());
    return pair_brackets(body) && std::ranges::none_of(inside, is_awkward);
  }

  static std::string quoted(std::string_view text) {
    std::string out = "\"";
    for (const char letter : text) {
      if (letter == '"' || letter == '\\') out += '\\';
      out += letter;
    }
    return out + '"';
  }

  static std::string substitute(const Macro& macro, std::span<const Tokens> arguments) {
    std::string text;
    std::size_t hashes = 0;
    const PlainToken* last = nullptr;
    for (const PlainToken& token : macro.body) {
      if (token.text == "#") {
        ++hashes;
        continue;
      }
      const auto parameter = std::ranges::find(macro.parameters, token.text);
      const bool is_parameter = parameter != macro.parameters.end();
      const std::string piece =
          is_parameter
              ? spelled(arguments[static_cast<std::size_t>(parameter - macro.parameters.begin())])
              : token.text;
      const bool touches =
          !is_parameter && last != nullptr && last->offset + last->size == token.offset;
      if (hashes >= 2 && piece.empty() && text.ends_with(',')) text.pop_back();
      if (hashes < 2 && !touches) text += ' ';
      text += hashes % 2 == 1 ? quoted(piece) : piece;
      last = is_parameter ? nullptr : &token;
      hashes = 0;
    }
    return text + ' ';
  }

  bool write_out(DraftFile& file, std::size_t at) {
    const PlainToken& call = file.token(at);
    const std::optional<Macro> macro = definition_at(file, call);
    if (!macro || (!macro->takes_arguments && !draft_.words.statements.contains(call.text)))
      return false;
    std::size_t end = at + 1;
    Tokens inside;
    if (macro->takes_arguments) {
      if (end == file.plain.tokens.size() || file.token(end).text != "(") return false;
      inside = file.tokens(end + 1, file.token(end).partner);
      end = file.token(end).partner + 1;
    }
    const auto arguments = arguments_of(inside, *macro);
    if (!arguments || !is_plain(call, *macro, inside)) return false;
    const std::string text = substitute(*macro, *arguments);
    if (text.find('\n') != std::string::npos) return false;  // From a raw string.
    file.replace(at, end, text);
    written.insert(call.text);
    return true;
  }

  Draft& draft_;
  std::multimap<std::string, Definition> definitions_;
};

}  // namespace

Names write_out_failing_macros(Draft& draft) {
  Expander expander(draft);
  for (DraftFile& file : draft.files) {
    if (file.plain.balanced && file.has_errors()) expander.visit(file, file.declarations);
  }
  return std::move(expander.written);
}

}  // namespace kiln::server
