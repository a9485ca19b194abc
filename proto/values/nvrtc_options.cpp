#include "proto/values/nvrtc_options.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace kiln::proto {
namespace {

// Each name is without its dashes. NVRTC itself judges the spelling and the value.
constexpr std::string_view debug_switches = "device-debug G generate-line-info lineinfo";
constexpr std::string_view ir_switches = "dlink-time-opt dlto gen-opt-lto lto optix-ir";
constexpr std::string_view other_switches =
    "device-c dc device-w dw extensible-whole-program ewp use_fast_math fno-signed-zeros "
    "ffinite-math-only extra-device-vectorization no-cache no-source-include disable-warnings w "
    "Wreorder Wconversion Wno-deprecated-gpu-targets restrict device-as-default-execution-space "
    "default-device device-int128 device-float128 display-error-number err-no "
    "no-display-error-number no-err-no fdevice-syntax-only minimal device-stack-protector "
    "version-ident dQ";
constexpr std::string_view pch_settings = "pch-verbose pch-messages instantiate-templates-in-pch";
constexpr std::string_view other_settings =
    "relocatable-device-code rdc dopt Ofast-compile Ofc maxrregcount ftz prec-sqrt prec-div fmad "
    "modify-stack-limit jump-table-density jtd device-stack-protector frandom-seed std "
    "builtin-move-forward builtin-initializer-list warning-as-error Werror fmax-errors "
    "optimization-info opt-info diag-error diag-suppress diag-warn brief-diagnostics brief-diag "
    "version-ident undefine-macro U";
constexpr std::string_view ptxas_switches =
    "v verbose O0 O1 O2 O3 O4 w disable-warnings Werror warning-as-error warn-* "
    "suppress-stack-size-warning preserve-relocs";
constexpr std::string_view ptxas_settings =
    "O opt-level maxrregcount maxntid minnctapersm register-usage-level regUsageLevel dlcm dscm "
    "def-load-cache def-store-cache flcm fscm force-load-cache force-store-cache fmad "
    "allow-expensive-optimizations";

std::string_view bare_name(std::string_view word) {
  word = word.substr(0, word.find('='));
  return word.starts_with('-') ? word.substr(word.starts_with("--") ? 2 : 1) : "";
}

// Others of ptxas's options name files, or put paths into the cubin.
bool ptxas_only_compiles(std::string options) {
  std::ranges::replace(options, ',', ' ');
  bool wants_value = false;
  return std::ranges::all_of(split(options, ' '), [&](const std::string& word) {
    if (std::exchange(wants_value, false)) return !word.starts_with('-');
    const bool is_setting = matches_any(bare_name(word), ptxas_settings);
    wants_value = is_setting && word.find('=') == std::string::npos;
    return is_setting || matches_any(bare_name(word), ptxas_switches);
  });
}

bool take_switch(NvrtcOptions& options, std::string_view name, std::size_t word) {
  if (name == "pch") {
    options.precompiles = true;
    options.pch_words.push_back(word);
  } else if (matches_any(name, debug_switches)) {
    options.has_debug_information = true;
  } else if (matches_any(name, ir_switches)) {
    options.gives_ir = true;
  } else {
    options.skips_driver_cache = options.skips_driver_cache || name == "no-cache";
    return matches_any(name, other_switches);
  }
  return true;
}

bool take_setting(NvrtcOptions& options, std::string_view name, std::size_t first_word,
                  NvrtcOptions::Value value) {
  if (matches_any(name, "include-path I")) {
    options.include_dirs.push_back(std::move(value));
  } else if (matches_any(name, "pre-include include")) {
    options.pre_includes.push_back(std::move(value));
  } else if (matches_any(name, "gpu-architecture arch")) {
    options.architectures.push_back(std::move(value));
  } else if (matches_any(name, "define-macro D")) {
    options.macros.push_back(std::move(value));
  } else if (matches_any(name, pch_settings)) {
    options.pch_words.push_back(first_word);
    return value.word == first_word && matches_any(value.text, "true false");
  } else if (matches_any(name, "ptxas-options Xptxas")) {
    return ptxas_only_compiles(value.text);
  } else if (name == "split-compile") {
    return value.text != "0";  // That stands for the caller's number of CPUs.
  } else {
    return matches_any(name, other_settings);
  }
  return true;
}

NvrtcOptions::Value value_at(std::span<const std::string> words, std::size_t word,
                             std::size_t start) {
  start = std::min(words[word].find_first_not_of(' ', start), words[word].size());
  return {.word = word, .start = start, .text = words[word].substr(start)};
}

// Moves `at` to the option's last word. False if the option is unknown.
bool take_option(NvrtcOptions& options, std::span<const std::string> words, std::size_t& at) {
  const std::size_t first = at;
  const std::string& word = words[at];
  if (word.size() > 2 && matches_any(word.substr(0, 2), "-D -U -I"))
    return take_setting(options, word.substr(1, 1), first,
                        value_at(words, at, word[2] == '=' ? 3 : 2));
  if (word.starts_with("-Xptxas ")) return ptxas_only_compiles(word.substr(word.find(' ')));

  const std::string_view name = bare_name(word);
  if (const std::size_t equals = word.find('='); equals != std::string::npos)
    return take_setting(options, name, first, value_at(words, at, equals + 1));
  if (take_switch(options, name, at)) return true;
  // Not every release takes the next word for a value, so that word must not be an option too.
  const bool takes_options = matches_any(name, "ptxas-options Xptxas");
  ++at;
  if (at == words.size() || (words[at].starts_with('-') && !takes_options)) return false;
  return take_setting(options, name, first, value_at(words, at, 0));
}

}  // namespace

NvrtcOptions NvrtcOptions::read(std::span<const std::string> words) {
  NvrtcOptions options;
  for (std::size_t at = 0; at < words.size() && !options.unknown; ++at) {
    const std::string& word = words[at];
    if (!take_option(options, words, at)) options.unknown = word;
  }
  return options;
}

}  // namespace kiln::proto
