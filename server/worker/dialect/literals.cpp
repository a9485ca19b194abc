#include "server/worker/dialect/literals.hpp"

#include <algorithm>

namespace kiln::server {
namespace {

using Kind = proto::Token::Kind;

constexpr std::string_view wide_prefixes = "L u U u8";

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
}

// The prefix of a raw string is part of its token.
bool is_wide(Tokens tokens, std::size_t at) {
  const PlacedToken& before = tokens[at - 1];
  return tokens[at].is_among("L* u* U*") ||
         (before.is_among(wide_prefixes) && before.offset + before.raw.size() == tokens[at].offset);
}

// NVRTC has no \e, and in a plain literal it cuts a \u or \U to one byte.
bool has_a_misread_escape(std::string_view literal, bool wide) {
  if (!literal.starts_with('"') && !literal.starts_with('\'')) return false;
  for (std::size_t at = literal.find('\\'); at < literal.size() - 1;
       at = literal.find('\\', at + 2)) {
    if (std::string_view(wide ? "eE" : "eEuU").find(literal[at + 1]) != std::string_view::npos)
      return true;
  }
  return false;
}

// A wide string widens those beside it, which a macro may hold.
bool has_a_neighbour(Tokens tokens, std::size_t at) {
  const PlacedToken& before = tokens[tokens[at].raw.starts_with('"') ? at - 2 : at - 1];
  const PlacedToken& after = tokens[at + 1];
  return before.kind == Kind::literal || (before.is_word() && !before.is("return")) ||
         after.kind == Kind::literal || after.is_word();
}

// `parameters` are those of the macro whose body `tokens` is, with its name.
void guard_each(Tokens tokens, Tokens parameters, Edits& edits) {
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const PlacedToken& token = tokens[at];
    bool is_doubtful = false;
    if (token.kind == Kind::literal) {
      const bool wide = is_wide(tokens, at);
      const bool is_pasted = tokens[at - 1].is(",") && tokens[at - 2].is_among(wide_prefixes) &&
                             tokens[at - 3].is("(");
      is_doubtful = has_a_misread_escape(token.raw, wide) ||
                    ((wide || is_pasted) && !is_ascii(token.raw)) ||
                    (wide && token.raw.ends_with('"') &&
                     (parameters.size() > 0 || has_a_neighbour(tokens, at)));
    } else if (tokens[at + 1].is("#") && tokens[at + 2].is("#")) {
      is_doubtful = token.is_among(wide_prefixes) && !tokens[at - 1].is("#") &&
                    std::ranges::none_of(
                        parameters, [&](const PlacedToken& each) { return each.is(token.raw); });
    }
    if (!is_doubtful) continue;
    const std::size_t start =
        token.kind == Kind::literal && tokens[at - 1].is_among(wide_prefixes) ? at - 1 : at;
    edits.insert(
        tokens[start],
        ' ' +
            edits.marker_for(token, "has a literal that NVRTC could encode differently from nvcc") +
            ' ');
  }
}

}  // namespace

void guard_literals(Tokens tokens, Edits& edits) {
  guard_each(tokens, tokens.part(0, 0), edits);
}

void guard_macro_literals(Tokens directive, Edits& edits) {
  const Tokens body = macro_body(directive);
  guard_each(body, directive.part(1, directive.size() - body.size()), edits);
}

}  // namespace kiln::server
