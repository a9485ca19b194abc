// What users write besides sources: targets, flags and manifests.

#include <algorithm>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "client/interpose/tally/tally.hpp"
#include "proto/source/macro_includes.hpp"
#include "proto/values/expression.hpp"
#include "proto/values/features.hpp"
#include "proto/values/nvrtc_options.hpp"
#include "proto/values/target.hpp"
#include "server/daemon/resolve/host_flags.hpp"
#include "server/daemon/resolve/manifest.hpp"
#include "server/daemon/resolve/options.hpp"
#include "server/daemon/store/fleet/settings.hpp"
#include "tests/fuzz/targets.hpp"

namespace kiln::fuzz {
namespace {

bool targets(std::string_view input) {
  bool any = accepts([&] { require(parse_size(input) >= 0, "a size is not negative"); });
  any = accepts([&] { require(parse_age(input) >= 0, "an age is not negative"); }) || any;
  any = accepts([&] { proto::cuda_version_name(proto::parse_cuda_version(input)); }) || any;
  any = accepts([&] {
          require(!server::ServerUrl::parse(input).shown().empty(), "a URL has a host");
        }) ||
        any;
  const std::string shown = printable(input);
  require(printable(shown) == shown, "what is printable stays as it is");

  proto::Target target;
  const auto [name, without] = halves(input, " ");
  if (!accepts([&] { target = proto::Target::parse(name); })) return any;
  require(proto::Target::parse(target.name()) == target, "a target's name names it");
  accepts([&] {
    proto::require_runs_on(target, {.capability = 90, .driver_version = 13000, .name = ""});
  });
  return accepts([&] { std::ignore = proto::FeatureSet::of(target, split(without, ' ')).names(); });
}

// Written apart from the daemon's list, so that widening that one does not pass unseen.
bool is_harmless_to_gcc(const std::string& option) {
  constexpr std::string_view plain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.";
  constexpr std::string_view known =
      "-D__CUDACC_EXTENDED_LAMBDA__ -D__CUDACC_RELAXED_CONSTEXPR__ "
      "-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1 -O* -pthread -fopenmp -fPI* -fpi* -fno-* -f*-math "
      "-ffinite-math-only -fexceptions -frtti -fconcepts -fcoroutines -fchar8_t -fstack-protector* "
      "-march=* -mcpu=* -mavx* -msse* -mssse3 -mfma -mf16c -mbmi* -mpopcnt -mno-*";
  return option.find_first_not_of(plain) == std::string::npos && matches_any(option, known) &&
         !option.ends_with("=native");
}

bool flags(std::string_view input) {
  std::vector<std::string> words = split(input, '\0');
  accepts([&] { server::allowed_options(words, {}); });
  std::vector<std::string> options;
  const auto translate = [&] {
    const server::HostFlags host = server::take_host_flags(words);
    std::ignore = host.notes(host.only_target());
    require(std::ranges::all_of(host.for_preprocessor, is_harmless_to_gcc),
            "a host option is a plain word that only defines macros");
    options = server::allowed_options({}, words);
  };
  if (!accepts(translate)) return false;
  for (const std::string& option : options) {
    require(option.find_first_of("\n\r") == std::string::npos, "an option is one line");
    require(matches_any(option, "--define-macro=* --undefine-macro=*") ||
                option.find_first_of("/. @") == std::string::npos,
            "only a macro can hold a path");
  }
  return true;
}

Inputs flag_seeds() {
  Inputs seeds = {
      "-O3 -arch=sm_90a -gencode arch=compute_80,code=sm_80 -std=c++17 --use_fast_math -Xcompiler "
      "-fPIC",
      "-DA=1,B -DT=pair<A,B> -U C --maxrregcount 64 -Xptxas=-v,-O2,-dlcm=ca -lineinfo -rdc=false",
      "-Xcudafe --diag_suppress=177 -Werror all-warnings --expt-relaxed-constexpr "
      "-ftemplate-depth=99 -lcublas",
      "-Xcompiler -fopenmp,-march=x86-64-v3,-fplugin=a.so,-wrapper,b,-specs=d,-B/e -mavx2 "
      "-march=native --extended-lambda -default-stream per-thread -noeh --optimize 2"};
  for (std::string& seed : seeds) std::ranges::replace(seed, ' ', '\0');
  return seeds;
}

bool call_options(std::string_view input) {
  const std::vector<std::string> words = split(input, '\0');
  const auto options = proto::NvrtcOptions::read(words);
  if (options.unknown) return false;
  for (const auto* values :
       {&options.include_dirs, &options.pre_includes, &options.architectures}) {
    for (const auto& [word, start, text] : *values)
      require(words.at(word).substr(start) == text, "a value is the end of its word");
  }
  for (const std::string& word : words) {
    require(
        !matches_any(word.substr(0, word.find('=')),
                     "--create-pch -create-pch --use-pch -use-pch --pch-dir -pch-dir --time -time "
                     "--fdevice-time-trace -fdevice-time-trace --options-file"),
        "an option that names a file is unknown");
  }
  return true;
}

Inputs call_option_seeds() {
  Inputs seeds = {"-arch=sm_90a -I/a -I b --include-path=/c -D A=1 -UB --pre-include=d.h -G --pch",
                  "-Xptxas -v --ptxas-options=-O2,-dlcm=ca -dlto --std=c++20 --pch-verbose=true"};
  for (std::string& seed : seeds) std::ranges::replace(seed, ' ', '\0');
  return seeds;
}

bool macro_guesses(std::string_view input) {
  const auto lines = proto::MacroLines::of(input);
  std::ignore = std::ranges::count_if(lines.definitions, proto::defines_a_path);
  proto::MacroGuesses guesses({&lines});
  bool any = false;
  for (const std::string_view operand : lines.includes) {
    for (const std::string& name : guesses.names_for(operand, {})) {
      require(!name.empty() && name.size() <= 1024, "a guess is a name of bounded length");
      any = true;
    }
  }
  return any;
}

Inputs macro_guess_seeds() {
  return {
      "#define ROOT a/PART\n#define PART b\n#define PART c\n#define AT(x) <ROOT/x>\n"
      "#define NAME \\\n \"d.h\" // Text\n#include AT(e.h)\n#include NAME\n"};
}

bool tallies(std::string_view input) {
  const auto tally = interpose::Tally::read(std::string(input));
  require(tally.seconds_saved >= 0, "no time is lost");
  for (const auto& [reason, count] : tally.passed_through)
    require(printable(reason) == reason, "a reason is safe on a terminal");
  return tally.hits + tally.compiled + tally.passed_through.size() > 0;
}

bool expressions(std::string_view input) {
  const std::vector<std::string> names = {"A", "B", "T"};
  const std::array values = {proto::Operand::of("64"), proto::Operand::of("0"),
                             proto::Operand::of("float")};
  return accepts([&] {
    for (const proto::Expression& each : proto::Expression::parse(input, names, 3)) {
      require(each.reach() <= values.size(), "it needs only the values that have names");
      std::ignore = each.evaluate(std::span(values).first(each.reach()));
    }
  });
}

Inputs expression_seeds() {
  return {"A * (B + 2) % 7 <= 1024 && !(A / B) || T == 'float', -min(A, ceil_div(A, 3)), 1",
          "not B and (T != \"int\" or A > 9223372036854775807) ? max(A // 2, 1) : A - 1"};
}

bool manifests(std::string_view input) {
  return accepts([&] { server::Manifest::parse(std::string(input), "kiln.yaml"); });
}

Inputs manifest_seeds() {
  return {
      "name: acme\nkernels:\n  k: &k\n    description: One\n    entry: k<${N}>\n    flags: [-w]\n"
      "    compiler: nvcc\n"
      "    parameters: {N: {default: 1, values: [1, 2]}, M: 3}\n    launch: {block: [8, 8], "
      "cluster: 2, shared_bytes: 0}\n"
      "    tune: {space: {N: [2, 1], K: 3}, restrictions: [N < K], block: [N, M], flags: -w}\n"
      "    variants:\n      - {name: a, requires: [clusters], source: a.cu}\n      - name: b\n  "
      "other: *k\n"};
}

}  // namespace

std::vector<Target> text_targets() {
  return {{"targets", targets,
           [] {
             return Inputs{"sm_90a clusters tma",      "compute_100f",  "1.5GiB", "30d", "12.9",
                           "redis://a:b%40@[::1]:7/2", "unix:///a?db=1"};
           }},
          {"flags", flags, flag_seeds},
          {"call_options", call_options, call_option_seeds},
          {"macro_guesses", macro_guesses, macro_guess_seeds},
          {"tallies", tallies, [] { return Inputs{"H1200\nC0\nPThe daemon is busy.\n"}; }},
          {"expressions", expressions, expression_seeds},
          {"manifests", manifests, manifest_seeds}};
}

}  // namespace kiln::fuzz
