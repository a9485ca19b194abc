#include "server/adapt/instantiations.hpp"

#include <algorithm>

#include "proto/text.hpp"

namespace kiln::server {
namespace {

using Kind = Declaration::Kind;

constexpr std::string_view stub_prefix = "kiln_instantiates_";

std::size_t after(const DraftFile& file, std::size_t at) {
  return std::max(at, file.token(at).partner) + 1;
}

// Just after the `;` of the statement at `at`, or else at the brace that closes its block.
std::size_t end_of_statement(const DraftFile& file, std::size_t at, std::size_t end) {
  while (at < end && !among(file.token(at).text, {";", "}", ")"})) at = after(file, at);
  return at < end && file.token(at).text == ";" ? at + 1 : at;
}

std::size_t start_of_uses(const Declaration& one) {
  return one.kind == Kind::function && (one.has_body() || one.is_template) ? one.body : one.begin;
}

void keep(DraftFile& file, Tokens tokens) {
  for (const PlainToken& token : tokens) file.keep(token);
}

void add_words(Tokens tokens, Names& words) {
  for (const PlainToken& token : tokens) {
    if (token.is_word()) words.insert(token.text);
  }
}

// Every block stays, so that each local name keeps its scope.
void keep_braces(DraftFile& file, const Declaration& one) {
  const auto& others = file.plain.left_out;
  const auto from = [&](std::size_t at) {
    return std::ranges::lower_bound(others, file.token(at).offset, {}, &PlainToken::offset);
  };
  for (const Tokens tokens :
       {file.tokens(one.body, one.end), Tokens(from(one.body), from(one.end - 1))}) {
    for (const PlainToken& token : tokens) {
      if (token.text == "{" || token.text == "}") file.keep(token);
    }
  }
}

// A branch that `if constexpr` discards may hold an instantiation that would not compile.
void keep_constant_conditions(DraftFile& file, const Declaration& one, Names& needed) {
  const auto text = [&](std::size_t at) { return at < one.end ? file.token(at).text : ""; };
  const auto keep_branch = [&](std::size_t at) {
    if (text(at) == "{") return after(file, at);
    const std::size_t end = end_of_statement(file, at, one.end - 1);
    file.insert(file.token(at), "{");
    file.insert(file.token(end - 1), "}");
    return end;
  };
  for (std::size_t at = one.body; at < one.end; ++at) {
    if (text(at) != "if" || text(at + 1) != "constexpr" || text(at + 2) != "(") continue;
    const std::size_t branch = after(file, at + 2);
    if (branch + 1 >= one.end) return;
    keep(file, file.tokens(at, branch));
    add_words(file.tokens(at, branch), needed);
    const std::size_t next = keep_branch(branch);
    if (text(next) != "else" || next + 2 >= one.end) continue;
    file.keep(file.token(next));
    if (text(next + 1) != "if" || text(next + 2) != "constexpr") keep_branch(next + 1);
  }
}

// Whether a statement starts at `at`, perhaps after a label, that declares a constant or a type.
bool declares_a_constant(const DraftFile& file, std::size_t at, std::size_t end) {
  const std::string& before = file.token(at - 1).text;
  if (!among(before, {";", "{", "}"}) && (before != ":" || file.token(at - 2).text == ":"))
    return false;
  for (; at < end && file.token(at).is_word() && file.token(at).text != "if"; ++at) {
    if (among(file.token(at).text, {"const", "constexpr", "using", "typedef", "enum"})) return true;
  }
  return false;
}

// From the last to the first, since each may need earlier ones.
void keep_needed_locals(DraftFile& file, const Declaration& one, Names& needed) {
  for (std::size_t at = one.end - 1; at > one.body; --at) {
    if (!declares_a_constant(file, at, one.end)) continue;
    const Tokens statement = file.tokens(at, end_of_statement(file, at, one.end));
    const auto is_declared = [&](const PlainToken& token, const PlainToken& next) {
      return needed.contains(token.text) &&
             (among(next.text, {"=", "{"}) ||
              (next.text == ";" && file.token(at).text == "typedef"));
    };
    if (std::ranges::adjacent_find(statement, is_declared) == statement.end()) continue;
    keep(file, statement);
    add_words(statement, needed);
  }
}

}  // namespace

Instantiations::Instantiations(const Draft& draft) : draft_(draft) {
  HostTemplates host_templates;
  for (const DraftFile& file : draft.files) {
    for (const Declaration& one : file.declarations) {
      if (one.kind != Kind::function || !one.is_template || one.qualified) continue;
      if (one.kernel) kernels_.insert(one.name);
      if (is_stub(one)) launchers_.insert(one.name.substr(stub_prefix.size()));
      if (!one.device && one.has_body()) host_templates.emplace(one.name, std::pair(&file, &one));
    }
  }
  find_launchers(host_templates);
  Names templates = kernels_;
  templates.insert(launchers_.begin(), launchers_.end());
  macros_ = with_their_macros(templates, draft.macros);
  for (const std::string& name : templates) macros_.erase(name);
}

void Instantiations::find_launchers(const HostTemplates& host_templates) {
  constexpr int longest_chain = 8;
  for (int link = 0; link < longest_chain && !kernels_.empty(); ++link) {
    for (const auto& [name, placed] : host_templates) {
      if (launchers_.contains(name) || kernels_.contains(name)) continue;
      // A stub has no parameters to tell overloads apart by.
      const auto next = std::next(host_templates.lower_bound(name));
      const bool is_overloaded = next != host_templates.end() && next->first == name;
      if (!is_overloaded && !uses_in(*placed.first, *placed.second).empty())
        launchers_.insert(name);
    }
  }
}

std::vector<Instantiations::Use> Instantiations::uses_in(const DraftFile& file,
                                                         const Declaration& one) const {
  std::vector<Use> uses;
  const auto text = [&](std::size_t at) -> const std::string& { return file.token(at).text; };
  for (std::size_t at = start_of_uses(one); at + 1 < one.end; ++at) {
    if (text(at + 1) != "<" || !(kernels_.contains(text(at)) || launchers_.contains(text(at))))
      continue;
    const auto end = after_angles(file.plain.tokens, at + 1, one.end);
    if (!end || file.token(*end - 1).branch != file.token(at).branch) continue;
    std::size_t begin = at;
    while (begin > one.begin + 2 && text(begin - 1) == ":" && text(begin - 2) == ":" &&
           file.token(begin - 3).is_word()) {
      begin -= 3;
    }
    uses.push_back({begin, at, *end});
    at = *end - 1;
  }
  return uses;
}

Names Instantiations::reached_in(const DraftFile& file, const Declaration& one,
                                 std::span<const Use> kept) const {
  Names reached;
  for (std::size_t at = start_of_uses(one); at + 1 < one.end; ++at) {
    if (std::ranges::binary_search(kept, at, {}, &Use::name)) continue;
    const std::string& word = file.token(at).text;
    const std::string& next = file.token(at + 1).text;
    if (kernels_.contains(word) && next == "<") reached.insert(word);
    if (macros_.contains(word) || (launchers_.contains(word) && among(next, {"<", "("})))
      reached.insert("those of " + word);
  }
  return reached;
}

Names Instantiations::leave_stub(DraftFile& file, const Declaration& one) const {
  std::vector<Use> uses = uses_in(file, one);
  if (!write_stub(file, one, uses)) uses.clear();
  return reached_in(file, one, uses);
}

bool Instantiations::write_stub(DraftFile& file, const Declaration& one,
                                std::span<const Use> uses) const {
  if (one.is_member || (one.kind != Kind::function && one.kind != Kind::variable)) return false;
  const bool is_launcher = one.is_template && one.has_body() && launchers_.contains(one.name);
  if (uses.empty() || (one.is_template && !is_launcher)) return false;

  const auto head = [&](std::size_t at) {
    return proto::concat(
        " __device__ void ", stub_prefix,
        is_launcher ? one.name : proto::concat(&file - draft_.files.data(), '_', at), "() ");
  };
  const bool is_plain_block = one.kind == Kind::function && one.has_body() &&
                              file.token(one.body).partner == one.end - 1 &&
                              file.token(one.body).branch == file.token(one.end - 1).branch;
  if (is_launcher && !is_plain_block) return false;

  Names needed;
  if (is_plain_block) {
    if (is_launcher) file.insert(file.token(one.body), spelled(file.tokens(one.begin, one.head)));
    file.insert(file.token(one.body), head(file.token(one.body).offset));
    keep_braces(file, one);
    keep_constant_conditions(file, one, needed);
  }
  for (const Use& use : uses) {
    const PlainToken& first = file.token(use.begin);
    const std::string statement =
        proto::concat("(void)&", spelled(file.tokens(use.begin, use.name)),
                      kernels_.contains(file.token(use.name).text) ? "" : stub_prefix,
                      spelled(file.tokens(use.name, use.end)), ';');
    file.insert(first, is_plain_block ? statement : head(first.offset) + '{' + statement + '}');
    add_words(file.tokens(use.name, use.end), needed);
  }
  if (is_plain_block) keep_needed_locals(file, one, needed);
  return true;
}

bool Instantiations::is_stub(const Declaration& one) {
  return one.kind == Kind::function && one.name.starts_with(stub_prefix) && one.has_body();
}

Names Instantiations::trim_stub(DraftFile& file, const Declaration& stub) {
  Names lost;
  bool trimmed = false;
  for (std::size_t at = stub.body; at + 4 < stub.end; ++at) {
    if (spelled(file.tokens(at, at + 4)) != "(void)&") continue;
    const std::size_t end = end_of_statement(file, at, stub.end);
    if (end <= at + 4 || file.error_in(at, end) == nullptr) continue;
    std::string name = spelled(file.tokens(at + 4, end - 1));
    if (const std::size_t prefix = name.find(stub_prefix); prefix != std::string::npos)
      name.erase(prefix, stub_prefix.size());
    lost.insert(std::move(name));
    file.blank(at, end);
    trimmed = true;
  }
  if (!trimmed) {
    file.blank(stub.begin, stub.end);
    lost.insert(proto::concat("those of line ", file.token(stub.begin).line));
  }
  return lost;
}

}  // namespace kiln::server
