// libFuzzer's way into one target. It passes over arguments that start with two dashes.
//
//   fuzzer --list
//   fuzzer --target=NAME CORPUS_FOLDER | FINDING

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <iostream>

#include "base/file.hpp"
#include "base/text.hpp"
#include "tests/fuzz/targets.hpp"

namespace {

kiln::fuzz::Target chosen{};  // NOLINT(*-avoid-non-const-global-variables)

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter,misc-use-internal-linkage):
// libFuzzer's.
extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  using namespace kiln;
  const std::vector<std::string> arguments(*words + 1, *words + *count);
  for (const fuzz::Target& target : fuzz::all_targets()) {
    if (std::ranges::count(arguments, "--list") > 0) std::cout << target.name << '\n';
    if (std::ranges::count(arguments, concat("--target=", target.name)) > 0) chosen = target;
  }
  if (std::ranges::count(arguments, "--list") > 0) std::exit(0);
  if (chosen.run == nullptr) {
    std::cerr << "Name a target with --target=NAME. --list shows them.\n";
    std::exit(2);
  }
  if (!std::filesystem::is_directory(arguments.back())) return 0;
  for (int number = 0; const std::string& seed : chosen.seeds())
    write_file(concat(arguments.back(), "/seed-", ++number), seed);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  chosen.run({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter,misc-use-internal-linkage)
