#include "server/resolve/options.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

#include <kiln/error.hpp>

#include "proto/text.hpp"

namespace kiln::server {
namespace {

using proto::concat;

// `values` is empty for a switch, one of the three names below, or a list of choices.
struct Option {
  std::string_view name;
  std::string_view short_name;
  std::string_view values = {};
};

constexpr std::string_view number = "a number";
constexpr std::string_view numbers = "numbers with commas between them";
constexpr std::string_view text = "a value";
constexpr std::string_view boolean = "true|false";
constexpr std::string_view cache_modes = "ca|cg|cs|lu|cv|wb|wt";
constexpr std::string_view effort_levels = "0|min|mid|max";

constexpr auto nvrtc_options = std::to_array<Option>({
    {"--define-macro", "-D", text},
    {"--undefine-macro", "-U", text},
    {"--ptxas-options", "-Xptxas", text},
    {"--std", "-std", "c++03|c++11|c++14|c++17|c++20"},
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
    {"--diag-error", "-diag-error", numbers},
    {"--diag-suppress", "-diag-suppress", numbers},
    {"--diag-warn", "-diag-warn", numbers},
    {"--brief-diagnostics", "-brief-diag", boolean},
    {"--display-error-number", "-err-no"},
    {"--no-display-error-number", "-no-err-no"},
    {"--optimization-info", "-opt-info", "inline"},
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
    {"--verbose", "-v"},
    {"--disable-warnings", "-w"},
    {"--warning-as-error", "-Werror"},
    {"--suppress-stack-size-warning", "-suppress-stack-size-warning"},
    {"--warn-on-double-precision-use", "-warn-double-usage"},
    {"--warn-on-local-memory-usage", "-warn-lmem-usage"},
    {"--warn-on-spills", "-warn-spills"},
});

// Flags that people will try, with what to do instead.
constexpr auto refusals = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"-rdc --relocatable-device-code -dc --device-c -dlto --dlink-time-opt -ewp "
     "--extensible-whole-program",
     "it asks for relocatable device code, which Kiln does not link. Include the definitions in "
     "the source instead."},
    {"-arch --gpu-architecture -gencode --generate-code -code",
     "Kiln picks the architecture. Name it as the request's target (--target)."},
    {"-I --include-path",
     "give the folder as an include folder of the request (-I, before any --), so that its files "
     "are sent."},
});

[[noreturn]] void refuse(std::string_view flag, std::string_view why) {
  throw Error(ErrorCode::invalid_argument,
              concat("The compiler flag '", flag, "' is refused: ", why));
}

bool is_among(std::string_view word, std::string_view list, char separator) {
  const std::vector<std::string> words = proto::split(list, separator);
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
  return is_among(value, option.values, '|');
}

[[noreturn]] void refuse_unknown(std::span<const Option> table, const std::string& word) {
  const std::string name = word.starts_with("-I") ? "-I" : word.substr(0, word.find('='));
  for (const auto& [names, why] : refusals) {
    if (is_among(name, names, ' ')) refuse(word, why);
  }
  std::vector<std::string> known;
  for (const Option& option : table)
    known.emplace_back(name.starts_with("--") ? option.name : option.short_name);
  refuse(word,
         concat("it is not among the ", table.data() == ptxas_options.data() ? "ptxas" : "NVRTC",
                " options that Kiln allows.", proto::did_you_mean(name, known)));
}

struct Given {
  const Option* option;
  std::string value;

  [[nodiscard]] std::string spelling() const {
    return value.empty() ? std::string(option->name) : concat(option->name, '=', value);
  }
};

// Takes `-name=value`, `-name value`, and for a one-letter name `-Dvalue`.
std::vector<Given> parse(std::span<const Option> table, std::span<const std::string> words) {
  std::vector<Given> given;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string name = word->substr(0, word->find('='));
    auto option = std::ranges::find_if(
        table, [&](const Option& each) { return name == each.name || name == each.short_name; });
    std::string value = word->substr(std::min(word->size(), name.size() + 1));
    if (option == table.end()) {
      option = std::ranges::find(table, word->substr(0, 2), &Option::short_name);
      if (option == table.end() || option->values.empty()) refuse_unknown(table, *word);
      value = word->substr(2);
    } else if (name == *word && !option->values.empty() && word + 1 != words.end()) {
      value = *++word;
    }

    if (option->values.empty() && name != *word) refuse(*word, "it takes no value.");
    if (!option->values.empty() && !accepts(*option, value)) {
      refuse(name,
             concat("it takes ", option->values, option->values == text ? " on one line." : "."));
    }
    given.push_back({&*option, std::move(value)});
  }
  return given;
}

void check_macro(const Given& given) {
  const std::string name = given.value.substr(0, given.value.find_first_of("=("));
  const std::string flag = concat(given.option->short_name, given.value);
  if (!proto::is_identifier(name)) refuse(flag, concat("'", name, "' is not a macro name."));
  if (name.starts_with("KILN_HAS_"))
    refuse(flag, "Kiln sets the feature macros. Turn one off with --without.");
}

}  // namespace

std::vector<std::string> allowed_options(std::span<const std::string> defines,
                                         std::span<const std::string> flags) {
  std::vector<std::string> words;
  for (const std::string& define : defines) words.push_back("--define-macro=" + define);
  words.insert(words.end(), flags.begin(), flags.end());

  std::vector<std::string> options;
  std::vector<std::string> for_ptxas;
  for (Given& given : parse(nvrtc_options, words)) {
    if (given.option->short_name == "-Xptxas") {
      std::ranges::replace(given.value, ',', ' ');
      for (std::string& word : proto::split(given.value, ' ')) for_ptxas.push_back(std::move(word));
      continue;
    }
    if (given.option->values == text) check_macro(given);
    options.push_back(given.spelling());
  }
  // One each: NVRTC does not split a list.
  for (const Given& given : parse(ptxas_options, for_ptxas))
    options.push_back("--ptxas-options=" + given.spelling());
  return options;
}

}  // namespace kiln::server
