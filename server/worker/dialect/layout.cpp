#include "server/worker/dialect/layout.hpp"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "base/text.hpp"

namespace kiln::server {
namespace {

constexpr std::string_view gnu_attributes = "__attribute__ __attribute __align__ __builtin_align__";
constexpr std::string_view layout_attributes =
    "aligned packed mode vector_size ms_struct gcc_struct transparent_union scalar_storage_order "
    "__aligned__ __packed__ __mode__ __vector_size__ __ms_struct__";
constexpr std::string_view plain_types =
    "bool char short int long signed unsigned float double void const volatile std size_t int*_t "
    "uint*_t struct union";

bool has_word(Tokens tokens, std::string_view words) {
  return std::ranges::any_of(
      tokens, [&](const PlacedToken& token) { return token.is_word() && token.is_among(words); });
}

// As macros for alignment and packing are commonly named. Only a guess at where to put a check.
bool seems_an_attribute(const PlacedToken& token) {
  const auto holds = [&](std::string_view part) {
    return token.raw.find(part) != std::string_view::npos;
  };
  return token.is_word() && (token.is_among(gnu_attributes) || holds("ALIGN") || holds("PACK") ||
                             (token.raw.starts_with("__") && (holds("align") || holds("pack"))));
}

class LayoutGuard {
 public:
  LayoutGuard(Tokens tokens, bool is_cxx20, Edits& edits)
      : tokens_(tokens), is_cxx20_(is_cxx20), edits_(edits) {}

  /// `packed_lines` are the runs of lines under a `#pragma pack`.
  void run(std::span<const std::pair<unsigned, unsigned>> packed_lines) {
    std::size_t member = 0;  // Where the current member of the innermost class starts.
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      const PlacedToken& token = tokens_[at];
      if (token.is_word()) {
        guard_unknown_attribute(at);
        if (token.is_among("struct class union enum") && !tokens_[at - 1].is("enum")) read_head(at);
      } else if (token.is("[") && tokens_[at + 1].is("[")) {
        guard_standard_attribute(at);
      } else if (token.is("{")) {
        open_scope(at, packed_lines);
        member = at + 1;
      } else if (token.is("}")) {
        close_brace(member, at);
        member = at + 1;
      } else if (token.is(";") ||
                 (token.is(":") && tokens_[at - 1].is_among("public protected private"))) {
        if (!scopes_.empty() && scopes_.back().is_class) guard_member(member, at);
        member = at + 1;
      }
    }
  }

  /// For a macro's body, after `run`.
  void guard_open_classes() {
    for (const Scope& scope : scopes_) {
      if (scope.is_class) guard_open_head(scope);
    }
  }

  /// As in `#define PACK(d) d __attribute__((packed))`, where `d` may end in a class's brace.
  void guard_after_parameter(Tokens parameters) {
    const std::size_t at = tokens_[0].is("typedef") ? 1 : 0;
    const bool is_parameter = tokens_[at].is("__VA_ARGS__") ||
                              (tokens_[at].is_word() && has_word(parameters, tokens_[at].raw));
    if (is_parameter && !(at == 0 && item_at(1).size() + 1 < tokens_.size() &&
                          !has_word(item_at(1), "packed __packed__")))
      guard_after_unknown_brace(at + 1);
  }

 private:
  struct Scope {
    bool is_class = false;
    bool is_under_pragma = false;
    bool is_plain = true;     // Its members are numbers, pointers and arrays of them,
    bool has_checks = false;  // or, where it is packed, are checked to be.
    std::size_t brace = 0;
    std::vector<Tokens> attributes = {};  // What may be such, in its head.
  };

  // A word, with the arguments that follow it.
  [[nodiscard]] Tokens item_at(std::size_t at) const {
    return tokens_.part(at, tokens_[at + 1].is("(") ? tokens_.after(at + 1) : at + 1);
  }

  std::string marker_for(const PlacedToken& token) {
    return edits_.marker_for(token, std::string(differs_in_layout));
  }

  void guard_unknown_attribute(std::size_t at) {
    const PlacedToken& token = tokens_[at];
    if (token.is_among("__attribute__ __attribute") &&
        has_word(item_at(at),
                 "vector_size __vector_size__ ms_struct __ms_struct__ scalar_storage_order"))
      edits_.insert(token, concat("__align__(", marker_for(token), ") "));
    if (token.is("_Pragma") && tokens_[at + 2].is_among("\"pack*"))
      edits_.insert(token, marker_for(token) + ' ');
  }

  void guard_standard_attribute(std::size_t at) {
    const Tokens attribute = tokens_.part(at, tokens_.after(at));
    if ((has_word(attribute, "gnu __gnu__") && has_word(attribute, layout_attributes)) ||
        (!is_cxx20_ && has_word(attribute, "no_unique_address __no_unique_address__")))
      edits_.insert(tokens_[at], concat("alignas(", marker_for(tokens_[at]), ") "));
  }

  void close_brace(std::size_t last_member, std::size_t at) {
    if (scopes_.empty() || scopes_.back().brace == 0) guard_after_unknown_brace(at + 1);
    if (scopes_.empty()) return;
    // With no semicolon, only a macro can stand for members.
    if (scopes_.back().is_class && last_member < at) scopes_.back().is_plain = false;
    close_scope(at);
  }

  [[nodiscard]] bool starts_parameters_before_a_body(std::size_t at) const {
    return tokens_[at].is("(") && !tokens_[at - 1].is_among("decltype sizeof alignof < ,") &&
           tokens_[tokens_.after(at)].is("{");
  }

  [[nodiscard]] std::size_t after_item(std::size_t at) const {
    return tokens_[at].is_word() ? at + item_at(at).size() : tokens_.after(at);
  }

  // Notes the brace that opens this class, unless it is only named here.
  void read_head(std::size_t key) {
    constexpr std::size_t longest_head = 512;
    Scope scope{.is_class = !tokens_[key].is("enum")};
    std::size_t at = key + (tokens_[key + 1].is_among("class struct") ? 2 : 1);
    for (; tokens_[at].is_word() || tokens_[at].is("["); at = after_item(at)) {
      if (at > key + longest_head) return;
      const Tokens item = item_at(at);
      const PlacedToken& next = tokens_[at + item.size()];
      const bool is_last = !next.is_word() && !next.is("[");
      if (!item[0].is_word() || item[0].is_among("alignas final")) continue;
      if (is_last && item.size() > 1 && !scope.attributes.empty() && !seems_an_attribute(item[0]))
        return;  // A function.
      if (item.size() > 1 || seems_an_attribute(item[0]) || (!is_last && !next.is("final")))
        scope.attributes.push_back(item);
    }
    // Template arguments and bases, which can hold nearly anything.
    const bool goes_on = tokens_[at].is_among("< :");
    for (; goes_on && at < key + longest_head && !tokens_[at].is_among("{ ;");
         at = tokens_.after(at)) {
      if (starts_parameters_before_a_body(at)) return;
    }
    if (at >= tokens_.size() && scope.is_class) guard_open_head(scope);
    if (!tokens_[at].is("{")) return;
    scope.brace = at;
    scope.is_plain = !goes_on || !scope.is_class;
    opening_ = std::move(scope);
  }

  // A macro's body can end before its class does, whose members are then not known.
  void guard_open_head(const Scope& scope) {
    for (const Tokens attribute : scope.attributes) {
      if (seems_an_attribute(attribute[0])) guard_head_attribute(attribute, false);
    }
  }

  void open_scope(std::size_t at, std::span<const std::pair<unsigned, unsigned>> packed_lines) {
    Scope& scope = scopes_.emplace_back();
    if (opening_ && opening_->brace == at) scope = *std::exchange(opening_, std::nullopt);
    const auto run = std::ranges::lower_bound(packed_lines, tokens_[at].line, {},
                                              &std::pair<unsigned, unsigned>::second);
    scope.is_under_pragma = run != packed_lines.end() && run->first < tokens_[at].line;
  }

  // A macro or a conditional can hide a class's head. NVRTC warns of an attribute after its brace,
  // but not in a typedef.
  void guard_after_unknown_brace(std::size_t at) {
    const Tokens item = item_at(at);
    const std::size_t next = at + item.size();
    const bool is_layout = item[0].is_among("__attribute__ __attribute")
                               ? has_word(item, layout_attributes)
                               : seems_an_attribute(item[0]);
    const std::size_t end = next + (tokens_[next].is_word() ? 1 : 0);
    if (is_layout && (end >= tokens_.size() || tokens_[end].is_among("; ,")))
      edits_.insert(item[0],
                    concat(" __KILN_AFTER_BRACE(", marker_for(item[0]), ',', item.spelled(), ") "));
  }

  // A word beside a member's type and name, which can only be a macro.
  static bool is_an_extra_word(Tokens member, std::size_t at) {
    constexpr std::string_view keywords =
        "class enum typename mutable virtual explicit inline constexpr alignas decltype __*";
    const auto is_name = [&](const PlacedToken& token) {
      return token.is_word() && !token.is_among(plain_types) && !token.is_among(keywords);
    };
    const bool has_arguments = member[at + 1].is("(");
    const std::size_t next = has_arguments ? member.after(at + 1) : at + 1;
    if (!is_name(member[at]) || std::ranges::any_of(member, [](const PlacedToken& token) {
          return token.is_among("< : #");
        }))
      return false;
    if (at == 0 || member[at - 1].is_among("char short int long float double"))
      return member[next].is_word() &&
             !member[next].is_among("const volatile noexcept override final") &&
             (at > 0 || member[next + 1].is_word());
    return next == member.size() && !has_arguments && at > 1 &&
           (member[at - 1].is("]") ||
            (is_name(member[at - 1]) && member[at - 2].is_word() &&
             !member[at - 2].is_among("const volatile struct union class enum mutable")));
  }

  void close_scope(std::size_t at) {
    const Scope scope = std::move(scopes_.back());
    scopes_.pop_back();
    if (scope.brace == 0) return;
    if ((!scope.is_plain || scope.has_checks) && !scopes_.empty()) scopes_.back().is_plain = false;
    if (scope.is_under_pragma && !scope.is_plain)
      edits_.insert(tokens_[scope.brace + 1],
                    concat("static_assert(", marker_for(tokens_[scope.brace]), ",\"\");"));
    for (const Tokens attribute : scope.attributes) {
      if (scope.is_class) guard_head_attribute(attribute, scope.is_plain);
    }
    if (tokens_[at + 1].is_word() && !tokens_[at + 1].is_among("const volatile"))
      edits_.insert(tokens_[at + 1], concat(" __KILN_AFTER_BRACE(", marker_for(tokens_[at + 1]),
                                            ',', item_at(at + 1).spelled(), ") "));
  }

  // `alignas` means what `aligned` does, but is an error where it would lower an alignment.
  void guard_head_attribute(Tokens attribute, bool is_plain) {
    if (!has_word(attribute, "packed __packed__")) {
      split_attribute(attribute[0], attribute, is_plain);
    } else if (!is_plain) {
      edits_.insert(attribute[0], concat("alignas(", marker_for(attribute[0]), ") "));
    }
  }

  [[nodiscard]] bool ends_a_name(std::size_t at) const {
    return tokens_[at].is_among("[ , =") || seems_an_attribute(tokens_[at]) ||
           (tokens_[at].is(":") && !tokens_[at + 1].is(":"));
  }

  // `item` starts at `at` in `member`, after so many `words` of its type and name.
  [[nodiscard]] bool is_members_attribute(Tokens member, std::size_t at, Tokens item,
                                          std::size_t words) const {
    const bool trails = at + 1 == member.size() && words > 1 && !member[at - 1].is_among(": ,");
    return is_an_extra_word(member, at) ||
           (seems_an_attribute(member[at]) && (item.size() > 1 || at == 0 || trails));
  }

  void guard_member(std::size_t begin, std::size_t end) {
    const Tokens member = tokens_.part(begin, end);
    std::vector<Tokens> attributes;
    std::size_t words = 0;
    bool is_plain = true;
    bool is_pointer = false;
    bool has_a_comma = false;
    for (std::size_t at = begin; at < end && !tokens_[at].is("=");) {
      const PlacedToken& token = tokens_[at];
      if (token.is_among("typedef using static friend template operator public protected private"))
        return;
      const Tokens item = tokens_.part(at, after_item(at));
      if (is_members_attribute(member, at - begin, item, words)) {
        attributes.push_back(item);
      } else if (token.is_word()) {
        if (item.size() > 1 && !token.is_among("alignas decltype")) {
          scopes_.back().is_plain = false;
          return;  // A function, or a macro that stands for members.
        }
        ++words;
        is_plain =
            is_plain && (token.is_among(plain_types) || at + 1 == end || ends_a_name(at + 1));
      }
      has_a_comma = has_a_comma || token.is(",");
      is_pointer = token.is("*") || (is_pointer && !token.is(">"));
      at += item.size();
    }
    if (words == 1 && !has_word(member, plain_types) && !tokens_[begin - 1].is("}"))
      is_plain = false;  // A macro.
    is_plain = is_plain || (is_pointer && !has_a_comma);
    if (!attributes.empty() || (!is_plain && !check_types(member, tokens_[end])))
      scopes_.back().is_plain = false;
    if (tokens_[begin - 1].is("}"))
      return;  // The declarators of a class, or what a function's end left.
    for (const Tokens attribute : attributes)
      guard_member_attribute(member, attribute, is_plain, has_a_comma);
  }

  // Only the compiler knows whether a name such as `u32` stands for a number. False if the member
  // is too intricate to be checked.
  bool check_types(Tokens member, const PlacedToken& semicolon) {
    std::vector<std::string> tests;
    for (std::size_t at = 0; at < member.size(); at = member.after(at)) {
      if (member[at].is_among("< ( = #")) return false;
      if (at > 0 && member[at].is_word() && !member[at - 1].is(":") &&
          (at + 1 == member.size() || member[at + 1].is_among("[ , :")) && !member[at + 2].is(":"))
        tests.push_back(concat("__KILN_PACKS_ALIKE(", member[at].text(), ')'));
    }
    if (tests.size() !=
        1U + static_cast<std::size_t>(std::ranges::count(member, ",", &PlacedToken::raw)))
      return false;
    Scope& scope = scopes_.back();
    scope.has_checks = true;
    const std::string packed = "__attribute__((packed))";
    const auto check_if = [&](const std::string& attribute) {
      edits_.insert(semicolon, concat(" __KILN_MEMBER((", join(tests, "&&"), ",\"",
                                      marker_for(member[0]), "\"),", attribute, ')'));
    };
    if (scope.is_under_pragma) check_if(packed);
    for (const Tokens attribute : scope.attributes)
      check_if(has_word(attribute, "packed __packed__") ? packed : attribute.spelled());
    return true;
  }

  // `alignas` must come first in a member, where it counts for all the declarators.
  void guard_member_attribute(Tokens member, Tokens attribute, bool is_plain, bool has_a_comma) {
    const bool is_first = attribute[0].offset == member[0].offset;
    if (!is_first && (has_a_comma || attribute[0].directives != member[0].directives)) {
      edits_.insert(member[0], concat("alignas(", marker_for(attribute[0]), ") "));
    } else {
      split_attribute(member[0], attribute, is_plain);
    }
  }

  void split_attribute(const PlacedToken& first, Tokens attribute, bool is_plain) {
    const std::string spelled = attribute.spelled();
    edits_.insert(first, concat("__KILN_FIRST(", is_plain ? "1" : marker_for(attribute[0]), ',',
                                spelled, ") "));
    edits_.replace(attribute, concat("__KILN_REST(", spelled, ')'));
  }

  Tokens tokens_;
  bool is_cxx20_;
  Edits& edits_;
  std::vector<Scope> scopes_;
  std::optional<Scope> opening_;
};

// The runs of lines that are packed. A run that reaches into another file is an error.
std::vector<std::pair<unsigned, unsigned>> guard_pragmas(const TokenizedFile& file, bool is_main,
                                                         Edits& edits) {
  std::vector<std::pair<unsigned, unsigned>> runs;
  std::optional<Tokens> first;
  int pushes = 0;
  const auto stop = [&](Tokens pragma) {
    edits.replace(
        pragma, "error " + edits.marker_for(
                               pragma[0],
                               "packs classes in a way that NVRTC may read differently from nvcc"));
    first.reset();
  };
  for (const Tokens directive : file.directives) {
    if (first && directive[0].is_among("include include_next")) stop(*first);
    if (!directive[0].is("pragma") || !directive[1].is("pack")) continue;
    pushes =
        std::max(0, pushes + (directive[3].is("push") ? 1 : 0) - (directive[3].is("pop") ? 1 : 0));
    // g++ does not expand a macro here, and NVRTC does.
    if (std::ranges::any_of(directive.part(3, directive.size()), [](const PlacedToken& token) {
          return token.is_word() && !token.is_among("push pop");
        })) {
      stop(directive);
    } else if (!directive[3].is_among("pop )")) {
      first = first.value_or(directive);
    } else if (first && pushes == 0) {
      runs.emplace_back((*std::exchange(first, std::nullopt))[0].line, directive[0].line);
    }
  }
  if (first && is_main) runs.emplace_back((*first)[0].line, std::numeric_limits<unsigned>::max());
  if (first && !is_main) stop(*first);
  return runs;
}

}  // namespace

bool sets_a_layout(std::string_view attribute) {
  return matches_any(attribute, layout_attributes) ||
         attribute.find("no_unique_address") != std::string_view::npos;
}

void guard_layouts(const TokenizedFile& file, LayoutContext context, Edits& edits) {
  LayoutGuard(file.code, context.is_cxx20, edits).run(guard_pragmas(file, context.is_main, edits));
  for (const Tokens directive : file.directives) {
    if (!directive[0].is("define")) continue;
    const Tokens body = macro_body(directive);
    LayoutGuard guard(body, context.is_cxx20, edits);
    guard.run({});
    guard.guard_open_classes();
    guard.guard_after_parameter(directive.part(2, directive.size() - body.size()));
  }
}

}  // namespace kiln::server
