// Every fuzz target on its seeds, on seeded mutations of them, and on what libFuzzer once found.

#include <gtest/gtest.h>

#include <filesystem>

#include "tests/fuzz/targets.hpp"
#include "tests/support/chance.hpp"
#include "tests/support/temp_dir.hpp"

namespace kiln::fuzz {
namespace {

std::string mutation_of(const Inputs& seeds, test::Chance& chance) {
  std::string input = chance.among(seeds);
  for (unsigned edits = 1 + chance.below(3); edits > 0 && !input.empty(); --edits) {
    const std::size_t at = chance.below(input.size());
    const std::string& other = chance.among(seeds);
    if (chance.below(2) == 0) {
      input[at] = static_cast<char>(chance.below(256));
    } else {
      const std::string piece = other.substr(chance.below(other.size()), chance.below(12));
      input.replace(at, chance.below(2) == 0 ? piece.size() : chance.below(6), piece);
    }
  }
  return input;
}

using Parser = ::testing::TestWithParam<Target>;

TEST_P(Parser, TakesItsSeedsAndSurvivesTheirMutations) {
  const auto& [name, run, make_seeds] = GetParam();
  const Inputs seeds = make_seeds();
  for (const std::string& seed : seeds)
    EXPECT_TRUE(run(seed)) << ::testing::PrintToString(seed.substr(0, 80));

  std::error_code none;
  for (const auto& finding :
       std::filesystem::directory_iterator(std::string(KILN_FIXTURES "/findings/") + name, none))
    EXPECT_NO_THROW(run(test::read_text(finding.path()))) << finding;

  test::Chance chance;
  for (int i = 0; i < 300; ++i) {
    const std::string input = mutation_of(seeds, chance);
    ASSERT_NO_THROW(run(input)) << ::testing::PrintToString(input);
  }
}

INSTANTIATE_TEST_SUITE_P(Of, Parser, ::testing::ValuesIn(all_targets()),
                         [](const auto& each) { return std::string(each.param.name); });

}  // namespace
}  // namespace kiln::fuzz
