#include "server/adapt/declarations.hpp"

#include <algorithm>

namespace kiln::server {
namespace {

using Kind = Declaration::Kind;

bool among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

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

bool is_attribute(std::string_view word) {
  return among(word, {"__attribute__", "__declspec", "__launch_bounds__", "__cluster_dims__",
                      "__maxnreg__", "__align__", "alignas", "decltype", "noexcept", "explicit"});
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

  void scope(std::size_t at, std::size_t end, std::string_view owner,
             std::vector<Declaration>& found) const {
    while (at < end) {
      if (text(at) == ";") {
        ++at;
      } else if (among(text(at), {"public", "protected", "private"}) && text(at + 1) == ":") {
        at += 2;
      } else if (const auto open = namespace_brace(at, end)) {
        scope(*open + 1, tokens_[*open].partner, owner, found);
        at = after(*open);
      } else {
        found.push_back(declaration(at, end, owner));
        at = found.back().end;
      }
    }
  }

 private:
  /// What has been passed so far in one declaration.
  struct Seen {
    std::optional<std::size_t> name;
    std::optional<std::size_t> class_key;
    std::optional<std::size_t> class_brace;
    std::optional<std::size_t> initialisers;
    bool parameters = false;
    bool named = false;  ///< No later word is the name.
    bool value = false;
    bool is_const = false;
    bool alias = false;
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

  /// Just after the `>` that closes the `<` at `open`, and how many items lie between.
  [[nodiscard]] std::pair<std::size_t, std::size_t> angles(std::size_t open,
                                                           std::size_t end) const {
    std::size_t items = text(open + 1) == ">" ? 0 : 1;
    int depth = 0;
    int steps_left = 1024;  // Or a long run of `<` would take quadratic time.
    for (std::size_t at = open; at < end && text(at) != ";" && steps_left-- > 0; at = after(at)) {
      if (text(at) == "<" && (at == open || is_word(at - 1))) ++depth;
      if (text(at) == "," && depth == 1) ++items;
      if (text(at) == ">" && --depth == 0) return {at + 1, items};
    }
    return {open + 1, 0};
  }

  [[nodiscard]] Declaration declaration(std::size_t at, std::size_t end,
                                        std::string_view owner) const {
    Declaration found;
    found.begin = at;
    if (words_.statements.contains(text(at))) {
      found.end = at + 1 < end && text(at + 1) == "(" ? after(at + 1) : at + 1;
      return found;
    }
    Seen seen;
    while (at < end && text(at) != ";" && !opens_body(at, seen)) at = step(at, end, seen, found);
    found.end = found.body = at < end ? after(at) : end;
    if (at >= end) return found;
    if (text(at) == "{") found.body = seen.initialisers.value_or(at);
    if (seen.name) classify(seen, owner, found);
    if (seen.class_brace) add_methods(*seen.class_brace, found);
    return found;
  }

  [[nodiscard]] bool opens_body(std::size_t at, const Seen& seen) const {
    return text(at) == "{" && seen.parameters && !seen.value &&
           !(seen.initialisers && (is_word(at - 1) || text(at - 1) == ">"));
  }

  std::size_t step(std::size_t at, std::size_t end, Seen& seen, Declaration& found) const {
    const std::string_view word = text(at);
    if (seen.value || seen.initialisers) return after(at);
    if (word == "template") {
      const auto [next, items] =
          text(at + 1) == "<" ? angles(at + 1, end) : std::pair(at + 1, std::size_t{0});
      found.template_parameters = items;
      found.specialises |= items == 0;
      return next;
    }
    if (word == "operator") {
      seen.name = at;
      seen.named = seen.parameters = true;
      while (at < end && !among(text(at), {"(", ";"})) at = after(at);
      return at;
    }
    if (is_word(at)) {
      note_word(at, seen, found);
    } else if (word == "<") {
      seen.untouchable |= seen.class_key && !seen.named && seen.name == *seen.class_key + 1;
      return angles(at, end).first;
    } else if (word == ":" && text(at + 1) == ":") {
      return at + 2;
    } else {
      note_punctuation(at, seen);
    }
    return after(at);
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

  void note_word(std::size_t at, Seen& seen, Declaration& found) const {
    const std::string_view word = text(at);
    found.device |= words_.device.contains(word);
    found.kernel |= words_.kernel.contains(word);
    found.host |= words_.host.contains(word);
    found.constant |= words_.constant.contains(word);
    found.doubtful |= may_be_annotation(at, found.begin);
    found.is_virtual |= among(word, {"virtual", "override", "final"});
    seen.is_const |= word == "const";
    seen.alias |= among(word, {"typedef", "using", "namespace"});
    seen.untouchable |= among(word, {"static_assert", "concept", "try", "catch", "requires"}) ||
                        words_.statements.contains(word);
    // In `enum Mode mode` the enumeration is only used.
    seen.untouchable |= word == "enum" && (among(text(at + 1), {"class", "struct"}) ||
                                           !is_word(at + 1) || !is_word(at + 2));
    if (among(word, {"struct", "class", "union"})) {
      if (!seen.parameters) seen.class_key = at;
    } else if (!seen.named && word != "final" && !is_attribute(word)) {
      seen.name = at;
    }
    if (among(text(at + 1), {"=", ";", ",", "["}) && !seen.parameters) found.names.emplace(word);
  }

  void note_punctuation(std::size_t at, Seen& seen) const {
    const std::string_view mark = text(at);
    if (mark == "=") seen.value = true;
    if (mark == "*" && !seen.named) seen.is_const = false;
    if (mark == ":" && seen.parameters) seen.initialisers = at;
    if (mark == ":" || mark == "{") seen.named = true;
    if (mark == "{" && seen.class_key && !seen.class_brace) seen.class_brace = at;
    if (mark != "(" || seen.named || is_attribute(text(at - 1))) return;

    const std::size_t next = after(at);
    if (among(text(at + 1), {"*", "&"}) && is_word(at + 2)) {
      seen.name = at + 2;
      seen.named = true;
    } else if (!is_word(next) || !looks_like_macro(text(at - 1)) ||
               among(text(next), {"const", "noexcept", "override"})) {
      seen.named = true;
      seen.parameters = is_word(at + 1) || among(text(at + 1), {")", ":", ".", "["});
    }
  }

  void classify(const Seen& seen, std::string_view owner, Declaration& found) const {
    const std::size_t name = *seen.name;
    found.name = text(name - 1) == "~" ? "~" : text(name);
    if (text(found.begin) == "using" && text(found.begin + 1) == "namespace") {
      found.name = "using namespace";
      found.names.clear();
    }
    found.names.insert(found.name);
    found.name_line = tokens_[name].line;
    const std::size_t start = found.name == "~" ? name - 1 : name;
    found.qualified = start >= found.begin + 2 && text(start - 1) == ":";
    found.constructs = found.name == owner;
    if (seen.untouchable || !is_whole(found)) return;

    if (seen.parameters && !seen.alias) {
      found.kind = Kind::function;
    } else if (seen.alias || seen.class_brace || seen.class_key == name - 1) {
      found.kind = found.specialises ? Kind::opaque : Kind::type;
    } else if (name != found.begin && !found.specialises) {
      found.kind = Kind::variable;
      found.constant |= seen.is_const || found.template_parameters > 0;
    }
  }

  /// False if an `#if` cuts through it, or another file supplies a part of it.
  [[nodiscard]] bool is_whole(const Declaration& found) const {
    const PlainToken& first = tokens_[found.begin];
    const PlainToken& last = tokens_[found.end - 1];
    const auto include = std::ranges::lower_bound(file_.includes, first.offset);
    return first.branch == last.branch &&
           (!found.has_body() || tokens_[found.body].branch == last.branch) &&
           (include == file_.includes.end() || *include > last.offset);
  }

  void add_methods(std::size_t brace, Declaration& found) const {
    std::vector<Declaration> members;
    scope(brace + 1, tokens_[brace].partner, found.name, members);
    for (Declaration& member : members) {
      std::ranges::move(member.methods, std::back_inserter(found.methods));
      member.methods.clear();
      if (member.kind == Kind::function) found.methods.push_back(std::move(member));
    }
  }

  const PlainTokens& file_;
  const std::vector<PlainToken>& tokens_;
  const Vocabulary& words_;
};

}  // namespace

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
    Parser(file, vocabulary).scope(0, file.tokens.size(), "", found);
  } else {
    found.emplace_back().end = file.tokens.size();
  }
  return found;
}

}  // namespace kiln::server
