#include "server/worker/link/link_options.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace kiln::server {
namespace {

using Spellings = std::pair<std::string_view, std::string_view>;

// The start of NVRTC's option, and what takes its place.
constexpr auto respelled = std::to_array<Spellings>({
    {"--gpu-architecture=", "-arch="},
    {"--device-debug", "-g"},
    {"--generate-line-info", "-lineinfo"},
    {"--maxrregcount=", "-maxrregcount="},
    {"--ptxas-options=", "-Xptxas="},
    {"--jump-table-density=", "-jump-table-density="},
    {"--device-stack-protector=", "--device-stack-protector="},
    {"--Ofast-compile=", "--Ofast-compile="},
    {"--disable-warnings", "-Xptxas=-w"},
});

}  // namespace

std::vector<std::string> options_for_linker(std::span<const std::string> options, int version) {
  std::vector<std::string> translated;
  if (version >= 12040) translated.emplace_back("-no-cache");  // Else it loads the driver.
  for (const std::string& option : options) {
    for (const auto& [theirs, ours] : respelled) {
      if (option.starts_with(theirs))
        translated.push_back(concat(ours, option.substr(theirs.size())));
    }
  }

  // All four are spelled out, or else one object's own choice could become the whole program's.
  const bool is_fast = std::ranges::count(options, "--use_fast_math") > 0;
  const auto choose = [&](std::string_view theirs, std::string_view ours, bool is_on) {
    for (const std::string& option : options) {
      if (option.starts_with(theirs)) is_on = option.ends_with("=true");
    }
    translated.push_back(concat(ours, is_on ? '1' : '0'));
  };
  choose("--ftz=", "-ftz=", is_fast);
  choose("--prec-div=", "-prec-div=", !is_fast);
  choose("--prec-sqrt=", "-prec-sqrt=", !is_fast);
  choose("--fmad=", "-fma=", true);
  return translated;
}

}  // namespace kiln::server
