#include "server/worker/dialect/variadics.hpp"

#include "base/text.hpp"

namespace kiln::server {

void guard_variadics(Tokens directive, bool is_iso, bool is_cxx20, Edits& edits) {
  const Tokens body = macro_body(directive);
  const Tokens parameters = directive.part(2, directive.size() - body.size());
  if (!parameters[parameters.size() - 2].is(".")) return;
  const PlacedToken& name = parameters[parameters.size() - 5];
  const std::string rest = name.is_word() ? name.text() : "__VA_ARGS__";
  // In GNU's dialect, g++ too drops the comma for a macro that has no other parameter.
  const bool may_keep_comma = is_iso || parameters.size() > (name.is_word() ? 6U : 5U);

  for (std::size_t at = 0; at < body.size(); ++at) {
    const bool counts = body[at].is(rest) && body[at + 1].is(",") && body[at - 1].is("#") &&
                        body[at - 2].is("#") && body[at - 3].is(",");
    const bool is_unknown = body[at].is("__VA_OPT__") && !is_cxx20;
    if (!is_unknown && !(counts && may_keep_comma)) continue;
    edits.insert(body[0], concat(' ', variadic_check, "(0", is_unknown ? "" : ",##" + rest, ") "));
    return;
  }
}

}  // namespace kiln::server
