#include "server/adapt/declarations.hpp"

#include <algorithm>

#include "proto/text.hpp"

namespace kiln::server {
namespace {

using Kind = Declaration::Kind;

bool is_attribute(std::string_view word) {
  return among(
      word, {"__attribute__", "__declspec", "__launch_bounds__", "__cluster_dims__", "__maxnreg__",
             "__align__", "alignas", "decltype", "noexcept", "explicit", "requires", "throw"});
}

bool has_lower_case(std::string_view word) {
  return std::ranges::any_of(word, [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

bool looks_like_macro(std::string_view word) {
  if (among(word, {"__host__", "__forceinline__", "__inline__", "__noinline__", "__restrict__",
                   "CUDART_CB", "CUDA_CB", "WINAPI"})) {
    return false;
  }
  return !is_attribute(word) &&
         (word.starts_with('_') || (word.size() > 1 && !has_lower_case(word)));
}

class Parser {
 public:
  Parser(const PlainTokens& file, const Vocabulary& vocabulary)
      : file_(file), tokens_(file.tokens), words_(vocabulary) {}

  /// `owner` is the class whose members these are, or null in a namespace.
  void scope(std::size_t at, std::size_t end, const std::string& namespaces,
             const Declaration* owner, std::vector<Declaration>& found) const {
    while (at < end) {
      if (text(at) == ";") {
        ++at;
      } else if (among(text(at), {"public", "protected", "private"}) && text(at + 1) == ":") {
        at += 2;
      } else if (const auto open = namespace_brace(at, end)) {
        scope(*open + 1, tokens_[*open].partner, namespaces + namespace_name(at, *open), owner,
              found);
        at = after(*open);
      } else {
        found.push_back(declaration(at, end, owner));
        if (found.back().kernel) found.back().scope = namespaces;
        at = found.back().end;
      }
    }
  }

 private:
  /// What has been passed so far in one declaration.
  struct Seen {
    std::optional<std::size_t> name;
    std::optional<std::size_t> key;  ///< `struct`, `enum` or their like.
    std::optional<std::size_t> body;
    bool parameters = false;
    bool named = false;  ///< No later word is the name.
    bool value = false;
    bool initialisers = false;
    bool is_const = false;
    bool untouchable = false;
  };

  [[nodiscard]] std::string_view text(std::size_t at) const {
    return at < tokens_.size() ? std::string_view(tokens_[at].text) : "";
  }
  [[nodiscard]] bool is_word(std::size_t at) const {
    return at < tokens_.size() && tokens_[at].is_word();
  }
  [[nodiscard]] std::size_t after(std::size_t at) const {
    return std::max(at, tokens_[at].partner) + 1;
  }

  [[nodiscard]] std::optional<std::size_t> namespace_brace(std::size_t at, std::size_t end) const {
    if (text(at) == "extern" && text(at + 1).starts_with('"') && text(at + 2) == "{") return at + 2;
    if (text(at) == "inline") ++at;
    if (text(at) != "namespace") return std::nullopt;
    while (at < end && !among(text(at), {"{", ";"})) at = after(at);
    return at < end && text(at) == "{" ? std::optional(at) : std::nullopt;
  }

  [[nodiscard]] std::string namespace_name(std::size_t at, std::size_t brace) const {
    std::string name;
    for (; at < brace; at = after(at)) {
      if (is_word(at) && !among(text(at), {"inline", "namespace", "extern"}))
        name += tokens_[at].text + "::";
    }
    return name;
  }

  [[nodiscard]] Declaration declaration(std::size_t at, std::size_t end,
                                        const Declaration* owner) const {
    Declaration found;
    found.begin = found.head = found.name_at = at;
    found.is_member = owner != nullptr;
    if (words_.statements.contains(text(at))) {
      found.end = found.body = at + 1 < end && text(at + 1) == "(" ? after(at + 1) : at + 1;
      return found;
    }
    Seen seen;
    while (at < end && text(at) != ";" && !opens_body(at, seen)) at = step(at, end, seen, found);
    found.end = found.body = at < end ? after(at) : end;
    if (at >= end) return found;

    if (text(at) == "{" || found.brace != 0) found.body = seen.body.value_or(at);
    while (found.end + 2 < end && text(found.end) == "catch" && after(found.end + 1) < end)
      found.end = after(after(found.end + 1));
    if (seen.name || found.brace != 0) name(seen, owner, found);
    if (!seen.untouchable && is_whole(found)) found.kind = kind_of(seen, found);
    found.constant |= found.kind == Kind::variable && (seen.is_const || found.is_template);
    if (found.brace != 0 && text(seen.key.value_or(0)) != "enum")
      scope(found.brace + 1, tokens_[found.brace].partner, "", &found, found.members);
    return found;
  }

  [[nodiscard]] bool opens_body(std::size_t at, const Seen& seen) const {
    return text(at) == "{" && seen.parameters && !seen.value &&
           !(seen.initialisers && (is_word(at - 1) || text(at - 1) == ">"));
  }

  std::size_t step(std::size_t at, std::size_t end, Seen& seen, Declaration& found) const {
    const std::string_view word = text(at);
    if (word == "<" && is_word(at - 1)) {
      found.specialises |= seen.key && !seen.named && seen.name && found.head > found.begin &&
                           !among(text(found.head), {"typedef", "using", "friend"});
      return after_angles(tokens_, at, end).value_or(at + 1);
    }
    if (word == "," && !seen.parameters) seen.value = false;
    if (seen.value || seen.initialisers) return after(at);
    if (word == "template") return found.head = template_head(at, end, found);
    if (word == "operator") {
      seen.name = at;
      seen.named = seen.parameters = true;
      while (at < end && !among(text(at), {"(", ";"})) at = after(at);
      return at;
    }
    if (word == ":" && text(at + 1) == ":") return at + 2;
    if (is_word(at)) {
      note_word(at, seen, found);
    } else {
      note_punctuation(at, seen, found);
    }
    return after(at);
  }

  std::size_t template_head(std::size_t at, std::size_t end, Declaration& found) const {
    const auto next = text(at + 1) == "<" ? after_angles(tokens_, at + 1, end) : std::nullopt;
    found.is_template = next && *next > at + 3;
    found.specialises |= !found.is_template;
    return next.value_or(at + 1);
  }

  /// Whether this word could be an unknown macro, and is not plainly the type or the name.
  [[nodiscard]] bool may_be_annotation(std::size_t at, std::size_t begin) const {
    if (!looks_like_macro(text(at)) || words_.known.contains(text(at))) return false;
    if (among(text(at + 1), {"*", "&", "<", ":", "=", ";", "[", ","})) return false;
    const bool leads =
        at == begin || among(text(at - 1), {"static", "inline", "extern", "const", "\"C\""});
    if (text(at + 1) == "(") return leads || !has_lower_case(text(at));
    return !leads || !among(text(at + 2), {"(", "=", ";", "[", ","});
  }

  /// Such a declaration must stay to fail. Taken for host code, a kernel would go missing.
  [[nodiscard]] bool is_misspelt_mark(std::size_t at) const {
    static const std::vector<std::string> marks = {"__global__", "__device__", "__constant__"};
    const bool could_be = text(at).starts_with('_') || text(at + 1) == "void";
    return could_be && is_word(at + 1) && !words_.known.contains(text(at)) &&
           !among(text(at), {"const", "__const", "__const__"}) &&
           !proto::nearest(text(at), marks).empty();
  }

  void note_word(std::size_t at, Seen& seen, Declaration& found) const {
    const std::string_view word = text(at);
    found.device |= words_.device.contains(word) || is_misspelt_mark(at);
    found.kernel |= words_.kernel.contains(word);
    found.host |= words_.host.contains(word);
    found.constant |= words_.constant.contains(word);
    found.doubtful |= may_be_annotation(at, found.begin);
    found.is_virtual |= among(word, {"virtual", "override", "final"}) && !seen.key;
    found.is_static |= word == "static";
    found.is_typedef |= word == "typedef";
    seen.is_const |= word == "const";
    seen.untouchable |=
        words_.statements.contains(word) || (word == "requires" && text(at + 1) == "requires");
    if (among(word, {"struct", "class", "union", "enum"})) {
      if (!seen.parameters && !seen.key) seen.key = at;
    } else if ((word == "try" && seen.parameters) || (word == "final" && !seen.parameters)) {
      seen.body = seen.body.value_or(at);
    } else if (!seen.named && !is_attribute(word)) {
      seen.name = at;
    }
    const bool ends_a_name = among(text(at + 1), {"=", ";", ",", "[", "(", "{"});
    const bool is_a_base = seen.body && found.brace == 0;
    if (ends_a_name && !seen.parameters && !is_a_base && !is_attribute(word) &&
        (text(at + 1) != "(" || among(text(at - 1), {",", "*"})) && seen.key != at) {
      found.names.emplace(word);
    }
  }

  void note_punctuation(std::size_t at, Seen& seen, Declaration& found) const {
    const std::string_view mark = text(at);
    if (mark == "=") seen.value = seen.named = true;
    if (mark == "*" && !seen.named) seen.is_const = false;
    if (mark == ":" && seen.parameters) seen.initialisers = true;
    if (mark == ":" || mark == "{") {
      seen.named = true;
      seen.body = seen.body.value_or(at);
    }
    if (mark == "{" && seen.key && found.brace == 0) found.brace = at;
    if (mark != "(" || seen.named || is_attribute(text(at - 1))) return;

    const std::size_t next = after(at);
    if (among(text(at + 1), {"*", "&"}) && is_word(at + 2)) {
      seen.name = at + 2;
      seen.named = true;
    } else if (!is_word(next) || !looks_like_macro(text(at - 1)) ||
               among(text(next), {"const", "noexcept", "override"})) {
      seen.named = true;
      seen.parameters = is_word(at + 1) || among(text(at + 1), {")", ":", ".", "["});
      found.parameters = at;
    }
  }

  void name(const Seen& seen, const Declaration* owner, Declaration& found) const {
    const bool is_anonymous = found.brace != 0 && (!seen.name || seen.name < seen.key);
    const std::size_t at = found.name_at = is_anonymous ? found.body : *seen.name;
    if (text(found.begin) == "using" && text(found.begin + 1) == "namespace") {
      found.name = "using namespace";
      found.names.clear();
    } else if (!is_anonymous) {
      found.name = text(at - 1) == "~" ? "~" : text(at);
      found.names.insert(found.name);
    } else if (!found.names.empty()) {
      found.name = *found.names.begin();
    }
    const std::size_t start = found.name == "~" ? at - 1 : at;
    found.qualified = start >= found.begin + 2 && text(start - 1) == ":";
    found.constructs = owner != nullptr && found.name == owner->name;
    if (found.brace == 0 || text(seen.key.value_or(0)) != "enum") return;
    for (std::size_t item = found.brace + 1; item < tokens_[found.brace].partner;
         item = after(item)) {
      if (is_word(item) && among(text(item - 1), {"{", ","})) found.names.emplace(text(item));
    }
  }

  [[nodiscard]] Kind kind_of(const Seen& seen, const Declaration& found) const {
    const std::string_view first = text(found.head);
    if (first == "static_assert") return Kind::assertion;
    if (found.brace != 0 && !seen.parameters)
      return text(seen.key.value_or(0)) == "enum" ? Kind::enumeration : Kind::record;
    if (!seen.name) return Kind::opaque;
    if (first == "namespace" || (first == "using" && !seen.value)) return Kind::import;
    if (found.is_typedef || among(first, {"using", "concept"})) return Kind::alias;
    if (seen.parameters) return Kind::function;
    if (seen.key && (*seen.key + 1 == found.name_at || found.specialises)) {
      return text(*seen.key) == "enum" ? Kind::opaque : Kind::record;
    }
    const bool is_scoped_enum = seen.key && text(*seen.key + 1) == "class";
    return found.name_at == found.begin || found.specialises || is_scoped_enum ? Kind::opaque
                                                                               : Kind::variable;
  }

  /// False if it could mean something else under another `#if`, or another file supplies a part.
  [[nodiscard]] bool is_whole(const Declaration& found) const {
    const PlainToken& first = tokens_[found.begin];
    const PlainToken& last = tokens_[found.end - 1];
    const auto include = std::ranges::lower_bound(file_.includes, first.offset);
    if (include != file_.includes.end() && *include < last.offset) return false;
    if (!file_.encloses(last.branch, first.branch)) return false;
    if (!found.has_body() || tokens_[found.body].branch == last.branch) return true;

    // Each branch opens the body. The other heads must be host functions too, and no more.
    auto other = std::ranges::lower_bound(file_.left_out, first.offset, {}, &PlainToken::offset);
    for (; other != file_.left_out.end() && other->offset < last.offset; ++other) {
      if (other->text == ";" || words_.device.contains(other->text)) return false;
    }
    return found.brace == 0;
  }

  const PlainTokens& file_;
  const std::vector<PlainToken>& tokens_;
  const Vocabulary& words_;
};

}  // namespace

Names with_their_macros(Names words, const MacroBodies& macros) {
  const auto listed = [&](const std::string& word) { return words.contains(word); };
  constexpr int longest_chain = 64;
  std::size_t before = 0;
  for (int link = 0; link < longest_chain && before != words.size(); ++link) {
    before = words.size();
    for (const auto& [name, body] : macros) {
      if (std::ranges::any_of(body, listed)) words.insert(name);
    }
  }
  return words;
}

Vocabulary::Vocabulary(const MacroBodies& macros)
    : device(with_their_macros(
          {"__device__", "__global__", "__constant__", "__shared__", "__managed__"}, macros)),
      kernel(with_their_macros({"__global__"}, macros)),
      host(with_their_macros({"__host__"}, macros)),
      constant(with_their_macros({"constexpr", "consteval"}, macros)),
      statements(with_their_macros({";", "{", "}"}, macros)) {
  for (const auto& macro : macros) known.insert(macro.first);
  // A macro that holds its own name wraps a function of that name.
  std::erase_if(statements, [&](const std::string& word) {
    return !known.contains(word) || std::ranges::count(macros.at(word), word) > 0;
  });
}

std::vector<Declaration> declarations_in(const PlainTokens& file, const Vocabulary& vocabulary) {
  std::vector<Declaration> found;
  if (file.balanced) {
    Parser(file, vocabulary).scope(0, file.tokens.size(), "", nullptr, found);
  } else if (!file.tokens.empty()) {
    Declaration& all = found.emplace_back();
    all.end = all.body = file.tokens.size();
  }
  return found;
}

std::optional<std::size_t> after_angles(Tokens tokens, std::size_t open, std::size_t end) {
  int depth = 0;
  int steps_left = 1024;  // Or a long run of `<` would take quadratic time.
  for (std::size_t at = open; at < end && tokens[at].text != ";" && steps_left-- > 0;
       at = std::max(at, tokens[at].partner) + 1) {
    const std::string& text = tokens[at].text;
    // The lexer gives `<<` and `<=` as two tokens.
    const bool is_operator = at + 1 < end && among(tokens[at + 1].text, {"<", "="});
    if (text == "<" && at == open && is_operator) break;
    if (text == "<" && !is_operator && (at == open || tokens[at - 1].is_word())) ++depth;
    if (text == ">" && tokens[at - 1].text != "-" && --depth == 0) return at + 1;
  }
  return std::nullopt;
}

}  // namespace kiln::server
