#include "server/adapt/dialect.hpp"

#include <algorithm>
#include <array>

#include "proto/diagnostics.hpp"
#include "proto/os/file.hpp"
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
    {"annotation on lambda", "-Xcudafe=--extended-lambda", "__device__ lambdas"},
});

bool has(const Job& job, std::string_view option) {
  return std::ranges::find(job.options, option) != job.options.end();
}

bool uses_cutlass(const Job& job) {
  return std::ranges::any_of(job.sources.entries, [](const auto& entry) {
    return entry.first.ends_with("/cutlass/cutlass.h") || entry.first.ends_with("/cute/config.hpp");
  });
}

bool lacks(const proto::Diagnostic& error, std::string_view word) {
  // The compiler skips the rest of a statement that starts with an unknown word.
  return error.text == proto::concat("identifier \"", word, "\" is undefined") ||
         (word == "__volatile__" && error.text.find("\"__asm__\"") != std::string::npos);
}

// What only host code used will be unused once that is gone.
bool will_fail_on_unused_names(const Job& job, std::string_view log) {
  return has(job, "-Xcudafe=--promote_warnings") && log.find("JIT mode") != std::string::npos;
}

bool drop_old_standard(Job& job) {
  const auto is_old = [](const std::string& option) {
    return matches_any(option, "--std=c++03 --std=c++11");
  };
  return std::erase_if(job.options, is_old) > 0;
}

bool rejects_the_system(const Job& job, const proto::Diagnostic& error) {
  if (!error.text.starts_with("#error") || !error.file.starts_with('@')) return false;
  return std::ranges::any_of(job.sources.entries, [](const auto& entry) {
    const auto& file = entry.second.contents;
    return file && (file->text().find("__linux") != std::string::npos ||
                    file->text().find("__unix__") != std::string::npos);
  });
}

// The offsets of `word` in a file's `#if` lines. None in a file that knows of NVRTC.
std::vector<std::size_t> tests_of(std::string_view word, std::string_view path,
                                  const proto::SourceEntry& entry) {
  constexpr auto none = std::string_view::npos;
  if (!entry.contents || is_in_cccl(path)) return {};
  const std::string_view text = entry.contents->text();
  if (text.find(word) == none || text.find("__CUDACC_RTC") != none) return {};
  std::vector<std::size_t> offsets;
  for (std::size_t start = 0; start < text.size();) {
    const std::string_view line = text.substr(start, text.find('\n', start) - start);
    const std::size_t directive = line.find_first_not_of("# \t");
    if (directive != none && line.find('#') < directive &&
        matches_any(line.substr(directive), "if* elif*")) {
      for (std::size_t at = line.find(word); at != none; at = line.find(word, at + word.size()))
        offsets.push_back(start + at);
    }
    start += line.size() + 1;
  }
  return offsets;
}

// NVRTC cannot define __NVCC__, since the toolkit's headers would then take it for nvcc.
bool pass_for_nvcc(Job& job) {
  constexpr std::string_view word = "__NVCC__";
  proto::SourceEntries::Map entries = job.sources.entries.map();
  bool changed = false;
  for (auto& [path, entry] : entries) {
    const std::vector<std::size_t> offsets = tests_of(word, path, entry);
    if (offsets.empty()) continue;
    const std::string& old = entry.contents->text();
    std::string text;
    std::size_t copied = 0;
    for (const std::size_t at : offsets) {
      text.append(old, copied, at - copied).append("__CUDACC__");
      copied = at + word.size();
    }
    text.append(old, copied);
    entry.contents = std::make_shared<const proto::Contents>(std::move(text));
    changed = true;
  }
  if (changed) job.sources.entries = proto::SourceEntries(std::move(entries));
  return changed;
}

}  // namespace

std::optional<std::string> note_of_nvcc_macros(const Job& job) {
  if (uses_cutlass(job)) return std::nullopt;
  std::vector<std::string> tested;
  for (const std::string_view word : {"__NVCC__", "__GNUC__", "__x86_64__", "__aarch64__"}) {
    const auto is_given = [&](const std::string& option) {
      return option.starts_with(proto::concat("--define-macro=", word));
    };
    const auto file = std::ranges::find_if(job.sources.entries, [&](const auto& each) {
      return !tests_of(word, each.first, each.second).empty();
    });
    if (file != job.sources.entries.end() && std::ranges::none_of(job.options, is_given))
      tested.push_back(proto::concat(word, " (in ", proto::file_name_of(file->first), ')'));
  }
  if (tested.empty()) return std::nullopt;
  return proto::printable(proto::concat(
      "NVRTC does not define ", proto::join(tested, ", "),
      ", so an #if may go another way than under nvcc. If device code depends on that, make it "
      "test __CUDACC_RTC__ too."));
}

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
      if (lacks(error, word)) add(proto::concat("--define-macro=", word, meaning), word);
    }
    for (const Switch& each : switches) {
      if (error.text.find(each.error) != std::string::npos)
        add(std::string(each.option), each.what);
    }
    if (rejects_the_system(job, error)) {
      for (const char* name : {"__linux__", "__linux", "__unix__"})
        add(proto::concat("--define-macro=", name, "=1"), name);
    }
    // The stand-ins are C++14, which takes nearly all of C++11.
    if (error.file.starts_with(stand_in_folder) && drop_old_standard(adapted.job))
      add("--std=c++14", "the standard headers (as C++14)");
  }
  if (pass_for_nvcc(adapted.job)) taken.emplace_back("#if __NVCC__");
  // Its own functions are then device code, as it expects of NVRTC, and none is taken for the
  // host's.
  if (uses_cutlass(job))
    add("--device-as-default-execution-space", "CUTLASS's unmarked functions (as device code)");
  if (will_fail_on_unused_names(job, log))
    add("--diag-suppress=177,550", "what host code uses (no warning of unused names)");
  if (taken.empty()) return std::nullopt;
  adapted.note = proto::concat("As nvcc does, Kiln took ", proto::join(taken, ", "), '.');
  return adapted;
}

}  // namespace kiln::server
