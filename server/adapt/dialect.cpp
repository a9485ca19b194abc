#include "server/adapt/dialect.hpp"

#include <algorithm>
#include <array>

#include "proto/diagnostics.hpp"
#include "proto/text.hpp"
#include "server/adapt/stand_ins.hpp"

namespace kiln::server {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

// GCC's words, which nvcc knows from its host compiler.
constexpr auto gcc_words = std::to_array<Pair>({
    {"__asm__", "=asm"},
    {"__extension__", "="},
    {"__volatile__", "=volatile"},
    {"__alignof__", "=alignof"},
    {"__builtin_inf", "()=__builtin_bit_cast(double,0x7ff0000000000000)"},
    {"__builtin_inff", "()=__builtin_bit_cast(float,0x7f800000)"},
    {"__builtin_huge_val", "()=__builtin_bit_cast(double,0x7ff0000000000000)"},
    {"__builtin_huge_valf", "()=__builtin_bit_cast(float,0x7f800000)"},
    {"__builtin_nan", "=nan"},
    {"__builtin_nanf", "=nanf"},
    {"__builtin_memcpy", "=memcpy"},
    {"__builtin_memset", "=memset"},
    {"__CHAR_BIT__", "=8"},
    {"__INT_MAX__", "=2147483647"},
    {"__FLT_MAX__", "=3.4028234663852886e+38F"},
    {"__FLT_MIN__", "=1.1754943508222875e-38F"},
    {"__FLT_EPSILON__", "=1.1920928955078125e-7F"},
    {"__DBL_MAX__", "=1.7976931348623157e+308"},
    {"__DBL_MIN__", "=2.2250738585072014e-308"},
    {"__DBL_EPSILON__", "=2.2204460492503131e-16"},
    {"__SIZE_TYPE__", "=unsigned long"},
});

/// An option of NVRTC's that an error calls for.
struct Switch {
  std::string_view error;
  std::string_view option;
  std::string_view what;
};

constexpr auto switches = std::to_array<Switch>({
    {"\"--device-int128\"", "--device-int128", "__int128"},
    {"\"__int128_t\" is undefined", "--device-int128", "__int128"},
    {"\"__uint128_t\" is undefined", "--device-int128", "__int128"},
    {"\"register\" storage class", "--define-macro=register=", "register"},
    {"requires --extended-lambda", "-Xcudafe=--extended-lambda", "__device__ lambdas"},
});

bool has(const Job& job, std::string_view option) {
  return std::ranges::find(job.options, option) != job.options.end();
}

bool uses_cutlass(const Job& job) {
  return std::ranges::any_of(job.sources.entries, [](const auto& entry) {
    return entry.first.ends_with("/cutlass/cutlass.h") || entry.first.ends_with("/cute/config.hpp");
  });
}

bool tests_the_system(const Job& job) {
  return std::ranges::any_of(job.sources.entries, [](const auto& entry) {
    const auto& file = entry.second.contents;
    return file && (file->text().find("__linux") != std::string::npos ||
                    file->text().find("__unix__") != std::string::npos);
  });
}

// NVRTC cannot define __NVCC__, since the toolkit's headers would then take it for nvcc. A file
// that knows of NVRTC is left alone for the same reason.
bool pass_for_nvcc(Job& job) {
  constexpr std::string_view word = "__NVCC__";
  proto::SourceEntries::Map entries = job.sources.entries.map();
  bool changed = false;
  for (auto& [path, entry] : entries) {
    if (!entry.contents || is_in_cccl(path)) continue;
    const std::string_view old = entry.contents->text();
    if (old.find(word) == std::string::npos || old.find("__CUDACC_RTC") != std::string::npos)
      continue;
    std::string text(old);
    for (std::size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
      const std::size_t line = text.find_first_not_of(" \t", text.rfind('\n', at) + 1);
      const std::string_view directive =
          std::string_view(text).substr(text.find_first_not_of("# \t", line));
      if (text[line] == '#' && matches_any(directive, "if* elif*"))
        text.replace(at, word.size(), "__CUDACC__");
    }
    if (text == old) continue;
    entry.contents = std::make_shared<const proto::Contents>(std::move(text));
    changed = true;
  }
  if (changed) job.sources.entries = proto::SourceEntries(std::move(entries));
  return changed;
}

}  // namespace

std::optional<Adapted> follow_nvcc_dialect(const Job& job, std::string_view log) {
  Adapted adapted{.job = job, .note = {}};
  std::vector<std::string> taken;
  const auto add = [&](const std::string& option, std::string_view what) {
    if (has(adapted.job, option)) return;
    adapted.job.options.push_back(option);
    taken.emplace_back(what);
  };
  for (const proto::Diagnostic& error : proto::errors_in(log)) {
    for (const auto& [word, meaning] : gcc_words) {
      const bool is_lacking = error.text == proto::concat("identifier \"", word, "\" is undefined");
      // The compiler skips the rest of a statement that starts with an unknown word.
      const bool follows =
          word == "__volatile__" && error.text.find("\"__asm__\"") != std::string::npos;
      if (is_lacking || follows) add(proto::concat("--define-macro=", word, meaning), word);
    }
    for (const Switch& each : switches) {
      if (error.text.find(each.error) != std::string::npos)
        add(std::string(each.option), each.what);
    }
    if (error.text.starts_with("#error") && error.file.starts_with('@') && tests_the_system(job)) {
      for (const char* name : {"__linux__", "__linux", "__unix__"})
        add(proto::concat("--define-macro=", name, "=1"), name);
    }
    // The stand-ins are C++14, which takes nearly all of C++11.
    if (error.file.starts_with(stand_in_folder) &&
        std::erase_if(adapted.job.options, [](const std::string& option) {
          return matches_any(option, "--std=c++03 --std=c++11");
        }) > 0)
      add("--std=c++14", "the standard headers (as C++14)");
  }
  if (pass_for_nvcc(adapted.job)) taken.emplace_back("#if __NVCC__");
  // Its own functions are then device code, as it expects of NVRTC, and none is taken for the
  // host's.
  if (uses_cutlass(job))
    add("--device-as-default-execution-space", "CUTLASS's unmarked functions (as device code)");
  // What only host code used will be unused once that is gone.
  if (has(job, "-Xcudafe=--promote_warnings") && log.find("JIT mode") != std::string::npos)
    add("--diag-suppress=177,550", "what host code uses (no warning of unused names)");
  if (taken.empty()) return std::nullopt;
  adapted.note = proto::concat("As nvcc does, Kiln took ", proto::join(taken, ", "), '.');
  return adapted;
}

}  // namespace kiln::server
