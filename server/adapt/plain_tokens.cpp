#include "server/adapt/plain_tokens.hpp"

#include <algorithm>

namespace kiln::server {
namespace {

int nesting_of(const PlainToken& token) {
  if (token.text == "(" || token.text == "[" || token.text == "{") return 1;
  return token.text == ")" || token.text == "]" || token.text == "}" ? -1 : 0;
}

class Reader {
 public:
  Reader(std::string_view text, MacroBodies& macros) : text_(text), lexer_(text), macros_(macros) {}

  PlainTokens read() && {
    for (advance(); next_.kind != proto::Token::Kind::end;) {
      if (next_.starts_line && next_.is("#")) {
        std::vector<PlainToken> line{take()};
        while (!next_.starts_line) line.push_back(take());
        if (line.size() > 1) obey(line);
      } else if (group().skipping) {
        file_.left_out.push_back(take());
      } else {
        file_.tokens.push_back(take());
        depth_ += nesting_of(file_.tokens.back());
      }
    }
    file_.balanced = groups_.size() == 1 && pair_brackets(file_.tokens);
    return std::move(file_);
  }

 private:
  struct Group {
    std::size_t branch = 0;
    int depth = 0;  ///< Of brackets, at the `#if`.
    bool within_skipped = false;
    bool skipping = false;
  };

  Group& group() { return groups_.back(); }
  void advance() { next_ = lexer_.next(); }

  std::size_t new_branch(std::size_t outer) {
    file_.outer_branches.push_back(outer);
    return file_.outer_branches.size() - 1;
  }

  PlainToken take() {
    const auto offset = static_cast<std::size_t>(next_.raw.data() - text_.data());
    line_ += static_cast<std::size_t>(
        std::ranges::count(text_.substr(counted_, offset - counted_), '\n'));
    counted_ = offset;
    PlainToken token{next_.text(), next_.kind, offset, next_.raw.size(), line_, group().branch};
    advance();
    return token;
  }

  void obey(const std::vector<PlainToken>& line) {
    const std::string& directive = line[1].text;
    const std::string first = line.size() > 2 ? line[2].text : "";
    if (directive.starts_with("if")) {
      const bool never = line.size() == 3 && first == "0";
      groups_.push_back(
          {new_branch(group().branch), depth_, group().skipping, group().skipping || never});
    } else if (directive.starts_with("el") && groups_.size() > 1) {
      group().branch = new_branch(file_.outer_branches[group().branch]);
      group().skipping = group().within_skipped || depth_ != group().depth;
    } else if (directive == "endif" && groups_.size() > 1) {
      groups_.pop_back();
    } else if (directive == "define" && line.size() > 2) {
      std::vector<std::string>& body = macros_[first];
      for (const PlainToken& token : std::span(line).subspan(3)) body.push_back(token.text);
      file_.definitions.emplace_back(line.begin() + 2, line.end());
    } else if (directive == "include") {
      file_.includes.push_back(line[0].offset);
    } else if (directive == "pragma" && (first.ends_with("unroll") || first == "omp")) {
      file_.loop_pragmas.insert(file_.loop_pragmas.end(), line.begin(), line.end());
    }
  }

  std::string_view text_;
  proto::Lexer lexer_;
  MacroBodies& macros_;
  proto::Token next_;
  PlainTokens file_;
  std::vector<Group> groups_{1};

  std::size_t line_ = 1;
  std::size_t counted_ = 0;
  int depth_ = 0;
};

}  // namespace

bool PlainTokens::encloses(std::size_t outer, std::size_t inner) const {
  while (inner > outer) inner = outer_branches[inner];
  return inner == outer;
}

bool among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool pair_brackets(std::vector<PlainToken>& tokens) {
  constexpr std::size_t deepest = 256;  // The parser recurses.
  std::vector<std::size_t> open;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const int nesting = nesting_of(tokens[at]);
    if (nesting > 0) open.push_back(at);
    if (open.size() > deepest) return false;
    if (nesting >= 0) continue;
    if (open.empty()) return false;
    const std::string pair = tokens[open.back()].text + tokens[at].text;
    if (pair != "()" && pair != "[]" && pair != "{}") return false;
    tokens[open.back()].partner = at;
    open.pop_back();
  }
  return open.empty();
}

std::string spelled(Tokens tokens) {
  std::string text;
  const PlainToken* last = nullptr;
  for (const PlainToken& token : tokens) {
    if (last != nullptr && last->offset + last->size != token.offset) text += ' ';
    text += token.text;
    last = &token;
  }
  return text;
}

PlainTokens plain_tokens(std::string_view text, MacroBodies& macros) {
  return Reader(text, macros).read();
}

}  // namespace kiln::server
