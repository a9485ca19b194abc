#include "server/daemon/resolve/options.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include <kiln/error.hpp>

#include "base/text.hpp"
#include "proto/values/flags.hpp"
#include "proto/values/limits.hpp"
#include "server/daemon/resolve/host_flags.hpp"

namespace kiln::server {
namespace {

// `values` is empty for a switch, one of the four names below, or a list of choices.
struct Option {
  std::string_view name;
  std::string_view short_name;
  std::string_view values = {};
};

constexpr std::string_view number = "a number";
constexpr std::string_view numbers = "numbers with commas between them";
constexpr std::string_view tags = "numbers or names of diagnostics";
constexpr std::string_view text = "a value";
constexpr std::string_view boolean = "true|false";
constexpr std::string_view cache_modes = "ca|cg|cs|lu|cv|wb|wt";
constexpr std::string_view effort_levels = "0|min|mid|max";

constexpr auto nvrtc_options = std::to_array<Option>({
    {"--define-macro", "-D", text},
    {"--undefine-macro", "-U", text},
    {"--ptxas-options", "-Xptxas", text},
    {"--std", "-std", "c++03|c++11|c++14|c++17|c++20|c++23"},
    {"--device-debug", "-G"},
    {"--generate-line-info", "-lineinfo"},
    {"--dopt", "-dopt", "on"},
    {"--Ofast-compile", "-Ofc", effort_levels},
    {"--maxrregcount", "-maxrregcount", number},
    {"--use_fast_math", "-use_fast_math"},
    {"--ftz", "-ftz", boolean},
    {"--prec-sqrt", "-prec-sqrt", boolean},
    {"--prec-div", "-prec-div", boolean},
    {"--fmad", "-fmad", boolean},
    {"--ffinite-math-only", "-ffinite-math-only"},
    {"--fno-signed-zeros", "-fno-signed-zeros"},
    {"--split-compile", "-split-compile", number},
    {"--simt-only", "-simt-only"},
    {"--no-source-include", "-no-source-include"},
    {"--extra-device-vectorization", "-extra-device-vectorization"},
    {"--jump-table-density", "-jtd", number},
    {"--device-stack-protector", "-device-stack-protector", boolean},
    {"--builtin-move-forward", "-builtin-move-forward", boolean},
    {"--builtin-initializer-list", "-builtin-initializer-list", boolean},
    {"--restrict", "-restrict"},
    {"--device-as-default-execution-space", "-default-device"},
    {"--device-int128", "-device-int128"},
    {"--device-float128", "-device-float128"},
    {"--minimal", "-minimal"},
    {"--disable-warnings", "-w"},
    {"--Wconversion", "-Wconversion"},
    {"--Wreorder", "-Wreorder"},
    {"--warning-as-error", "--warning-as-error", text},
    {"--fmax-errors", "-fmax-errors", number},
    {"--diag-error", "-diag-error", numbers},
    {"--diag-suppress", "-diag-suppress", numbers},
    {"--diag-warn", "-diag-warn", numbers},
    {"--brief-diagnostics", "-brief-diag", boolean},
    {"--display-error-number", "-err-no"},
    {"--no-display-error-number", "-no-err-no"},
    {"--optimization-info", "-opt-info", "inline"},
    // Kiln sees to these itself, and they change no code.
    {"--pch", "-pch"},
    {"--create-pch", "-create-pch", text},
    {"--use-pch", "-use-pch", text},
    {"--pch-dir", "-pch-dir", text},
    {"--pch-verbose", "-pch-verbose", boolean},
    {"--pch-messages", "-pch-messages", boolean},
    {"--instantiate-templates-in-pch", "-instantiate-templates-in-pch", boolean},
    {"--no-cache", "-no-cache"},
    {"--modify-stack-limit", "-modify-stack-limit", boolean},
    {"--utf-8", "-utf-8"},  // The default on Linux, where NVRTC 13.5 fails on the option itself.
    {"--version-ident", "-dQ", boolean},  // With it, NVRTC writes PTX that ptxas refuses.
    // nvcc's, which `translate` spells for NVRTC.
    {"-Xcudafe", "-Xcudafe", text},
    {"--Werror", "-Werror", text},
    {"--Wno-deprecated-declarations", "-Wno-deprecated-declarations"},
    {"--resource-usage", "-res-usage"},
    {"--ftemplate-depth", "-ftemplate-depth", number},
    {"--relocatable-device-code", "-rdc", boolean},
});

constexpr auto front_end_options = std::to_array<Option>({
    {"--diag_suppress", "--diag-suppress", tags},
    {"--diag_remark", "--diag-remark", tags},
    {"--diag_warning", "--diag-warning", tags},
    {"--diag_error", "--diag-error", tags},
    {"--display_error_number", "--display-error-number"},
    {"--promote_warnings", "--promote-warnings"},
});

constexpr auto ptxas_options = std::to_array<Option>({
    {"--opt-level", "-O", "0|1|2|3"},
    {"--Ofast-compile", "-Ofc", effort_levels},
    {"--allow-expensive-optimizations", "-allow-expensive-optimizations", boolean},
    {"--def-load-cache", "-dlcm", cache_modes},
    {"--def-store-cache", "-dscm", cache_modes},
    {"--force-load-cache", "-flcm", cache_modes},
    {"--force-store-cache", "-fscm", cache_modes},
    {"--fmad", "-fmad", boolean},
    {"--maxrregcount", "-maxrregcount", number},
    {"--minnctapersm", "-minnctapersm", number},
    {"--register-usage-level", "-regUsageLevel", number},
    {"--disable-optimizer-constants", "-disable-optimizer-consts"},
    {"--dont-merge-basicblocks", "-no-bb-merge"},
    {"--return-at-end", "-ret-end"},
    {"--generate-line-info", "-lineinfo"},
    {"--optimize-float-atomics", "-opt-fp-atomics"},
    {"--override-directive-values", "-override-directive-values"},
    {"--suppress-double-demote-warning", "-suppress-double-demote-warning"},
    {"--verbose", "-v"},
    {"--disable-warnings", "-w"},
    {"--warning-as-error", "-Werror"},
    {"--suppress-stack-size-warning", "-suppress-stack-size-warning"},
    {"--warn-on-double-precision-use", "-warn-double-usage"},
    {"--warn-on-local-memory-usage", "-warn-lmem-usage"},
    {"--warn-on-spills", "-warn-spills"},
});

// The numbers of "was declared deprecated", without and with a message.
constexpr std::string_view deprecations = "1215,1444";

constexpr std::string_view not_linked =
    "Kiln chooses when to make relocatable device code. Name further files with --link, or ask for "
    "an object with --emit.";

// Flags that people will try, with what to do instead. The first three need --strict to get here.
constexpr auto refusals = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"-dc --device-c -dlto --dlink-time-opt -ewp --extensible-whole-program", not_linked},
    {"-arch --gpu-architecture -gencode --generate-code -code --gpu-code",
     "Kiln picks the architecture. Name it as the request's target (--target)."},
    {"-I --include-path",
     "give the folder as an include folder of the request (-I, before any --), so that its files "
     "are sent."},
    {"-optf --options-file", "the daemon reads no file for a client. Give the flags themselves."},
    {"-enable-tile --enable-tile -tile-only --tile-only -default-tile --default-tile -tile-preview "
     "--tile-preview -diagnose-implicit-tile-var --diagnose-implicit-tile-var -optix-ir --optix-ir "
     "-fdevice-syntax-only --fdevice-syntax-only",
     "Kiln serves cubins and PTX, and it asks for another kind of result."},
    {"--use-bundled-headers", "it writes files, and the daemon has its toolkit's headers already."},
});

[[noreturn]] void refuse(std::string_view flag, std::string_view why) {
  throw Error(ErrorCode::invalid_argument,
              concat("The compiler flag '", flag, "' is refused: ", why));
}

bool is_among(std::string_view word, std::string_view list, char separator) {
  const std::vector<std::string> words = split(list, separator);
  return std::ranges::find(words, word) != words.end();
}

bool accepts(const Option& option, std::string_view value) {
  const auto made_of = [&](std::string_view letters) {
    return value.find_first_not_of(letters) == std::string_view::npos;
  };
  if (value.empty()) return false;
  if (option.values == text)
    return value.find_first_of(std::string_view("\n\r\0", 3)) == std::string_view::npos;
  if (option.values == number) return made_of("0123456789");
  if (option.values == numbers) return made_of("0123456789,");
  if (option.values == tags) return made_of("0123456789_abcdefghijklmnopqrstuvwxyz");
  return is_among(value, option.values, '|');
}

[[noreturn]] void refuse_unknown(std::span<const Option> table, const std::string& word) {
  const std::string name = word.starts_with("-I") ? "-I" : word.substr(0, word.find('='));
  for (const auto& [names, why] : refusals) {
    if (is_among(name, names, ' ')) refuse(word, why);
  }
  std::vector<std::string> known;
  std::string_view tool = table.data() == ptxas_options.data() ? "ptxas" : "front-end";
  if (table.data() == nvrtc_options.data()) {
    tool = "NVRTC";
    known = host_flag_names();
    if (std::ranges::find(known, name) != known.end())
      refuse(word,
             "NVRTC does not take it. Without --strict, and with any value that it needs, Kiln "
             "ignores it.");
  }
  for (const Option& option : table) {
    known.emplace_back(option.name);
    if (option.short_name != option.name) known.emplace_back(option.short_name);
  }
  // Of a flag's two spellings, the one with as many dashes is the better guess, unless only they
  // are wrong.
  const std::string redashed = name.starts_with("--") ? name.substr(1) : '-' + name;
  if (std::ranges::find(known, redashed) != known.end()) {
    known = {redashed};
  } else {
    std::erase_if(known, [&](const std::string& each) {
      return each.starts_with("--") != name.starts_with("--");
    });
  }
  refuse(word, concat("it is not among the ", tool, " options that Kiln allows.",
                      did_you_mean(name, known)));
}

struct Given {
  const Option* option;
  std::string value;

  [[nodiscard]] std::string spelling() const {
    return value.empty() ? std::string(option->name) : concat(option->name, '=', value);
  }
};

std::vector<Given> parse(std::span<const Option> table, std::span<const std::string> words) {
  const auto named = [&](std::string_view name) -> const Option* {
    const auto found = std::ranges::find_if(
        table, [&](const Option& each) { return name == each.name || name == each.short_name; });
    return found == table.end() ? nullptr : &*found;
  };
  const auto takes_a_value = [&](std::string_view name) {
    return named(name) != nullptr && !named(name)->values.empty();
  };
  const proto::FlagSyntax syntax{
      .takes_next = [&](const std::string& name,
                        const std::string& /*next*/) { return takes_a_value(name); },
      .has_value_attached =
          [&](const std::string& name) {
            return named(name) == nullptr && takes_a_value(name.substr(0, 2));
          }};

  std::vector<Given> given;
  for (proto::Flag& flag : proto::parse_flags(words, syntax)) {
    const Option* option = named(flag.name);
    if (option == nullptr) refuse_unknown(table, flag.written());
    if (option->values.empty() && flag.has_value()) refuse(flag.written(), "it takes no value.");
    if (!option->values.empty() && !accepts(*option, flag.value)) {
      refuse(flag.words.front().substr(0, flag.words.front().find('=')),
             concat("it takes ", option->values, option->values == text ? " on one line." : "."));
    }
    given.push_back({option, std::move(flag.value)});
  }
  return given;
}

std::string checked_macro(const Given& given) {
  const std::string name = given.value.substr(0, given.value.find_first_of("=("));
  const std::string flag = concat(given.option->short_name, given.value);
  if (!is_identifier(name)) refuse(flag, concat("'", name, "' is not a macro name."));
  if (name.starts_with("KILN_HAS_"))
    refuse(flag, "Kiln sets the feature macros. Turn one off with --without.");
  return given.spelling();
}

// nvcc takes -DA,B for two macros, and `\,` for a comma. Where it would go on to fail, as with
// -DT=pair<A,B> or -DSIZES=1,2, the comma is part of the value.
std::vector<std::string> macros_in(const std::string& list) {
  std::vector<std::string> macros(1);
  int depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < list.size(); ++at) {
    const char letter = list[at];
    if (letter == '"') quoted = !quoted;
    if (std::string_view("([{<").find(letter) != std::string_view::npos) ++depth;
    if (std::string_view(")]}>").find(letter) != std::string_view::npos) --depth;
    if (list.compare(at, 2, "\\,") == 0) {
      macros.back() += list[++at];
    } else if (letter == ',' && depth <= 0 && !quoted &&
               is_identifier(list.substr(at + 1, list.find_first_of(",=(", at + 1) - at - 1))) {
      macros.emplace_back();
    } else {
      macros.back() += letter;
    }
  }
  return macros;
}

/// The options for each tool, as they are gathered.
struct Tools {
  std::vector<std::string> nvrtc;
  std::vector<std::string> front_end;
  std::vector<std::string> ptxas;

  void translate(const Given& given) {
    const std::string_view name = given.option->short_name;
    if (name == "-D" || name == "-U") {
      for (std::string& macro : macros_in(given.value))
        nvrtc.push_back(checked_macro({given.option, std::move(macro)}));
    } else if (name == "-Xptxas" || name == "-Xcudafe") {
      hand_on(given.value, name == "-Xptxas" ? ptxas : front_end);
    } else if (name == "-Werror") {
      make_errors_of(given.value);
    } else if (name == "--warning-as-error") {
      make_errors_of(given.value);
      for (const char* kind : {"reorder", "conversion"}) {
        if (is_among(kind, given.value, ',')) nvrtc.push_back(concat(name, '=', kind));
      }
    } else if (name == "-Wreorder") {
      nvrtc.emplace_back(reorder_warning);
    } else if (name == "-Wno-deprecated-declarations") {
      nvrtc.push_back(concat("--diag-suppress=", deprecations));
    } else if (name == "-res-usage") {
      ptxas.emplace_back("--verbose");
    } else if (name == "-ftemplate-depth") {
      nvrtc.push_back("-Xcudafe=--pending_instantiations=" + given.value);
    } else if (name == "-rdc") {
      if (given.value == "true") refuse("-rdc=true", not_linked);
    } else if (!matches_any(name, "*-pch -pch-* -no-cache -modify-stack-limit -utf-8 -dQ")) {
      nvrtc.push_back(given.spelling());
    }
  }

  static void hand_on(std::string list, std::vector<std::string>& words) {
    std::ranges::replace(list, ',', ' ');
    std::erase(list, '"');
    for (std::string& word : split(list, ' ')) words.push_back(std::move(word));
  }

  // The other kinds are about host code, or are errors in NVRTC anyway.
  void make_errors_of(const std::string& kinds) {
    if (is_among("deprecated-declarations", kinds, ','))
      nvrtc.push_back(concat("--diag-error=", deprecations));
    if (!is_among("all-warnings", kinds, ',')) return;
    front_end.emplace_back("--promote_warnings");
    ptxas.emplace_back("--warning-as-error");
  }
};

}  // namespace

std::vector<std::string> allowed_options(std::span<const std::string> defines,
                                         std::span<const std::string> flags) {
  Tools tools;
  for (const std::string& define : defines) {
    const std::array word = {"--define-macro=" + define};
    tools.nvrtc.push_back(checked_macro(parse(nvrtc_options, word).front()));
  }
  for (const Given& given : parse(nvrtc_options, flags)) tools.translate(given);

  if (tools.nvrtc.size() + tools.front_end.size() + tools.ptxas.size() > proto::limits::words) {
    throw Error(ErrorCode::limit_exceeded, concat("The flags make more than the limit of ",
                                                  proto::limits::words, " options."));
  }

  // One each: NVRTC does not split a list.
  std::vector<std::string> options = std::move(tools.nvrtc);
  for (const Given& given : parse(front_end_options, tools.front_end))
    options.push_back("-Xcudafe=" + given.spelling());
  for (const Given& given : parse(ptxas_options, tools.ptxas))
    options.push_back("--ptxas-options=" + given.spelling());
  return options;
}

}  // namespace kiln::server
