// A tuning space, its expressions, and the order in which it is searched.

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

#include "base/text.hpp"
#include "client/tune/sampler.hpp"
#include "client/tune/space.hpp"
#include "proto/wire/tuning.hpp"
#include "server/daemon/resolve/manifest.hpp"
#include "tests/support/errors.hpp"

namespace kiln::client::tune {
namespace {

std::optional<std::int64_t> evaluated(const std::string& text) {
  const std::vector<std::string> names = {"A", "ZERO", "TYPE"};
  const std::array values = {proto::Operand::of("7"), proto::Operand::of("0"),
                             proto::Operand::of("float")};
  return proto::Expression::parse(text, names).front().evaluate(values);
}

// The compiler is the reference.
#define EXPECT_AS_IN_CPP(expression) EXPECT_EQ(evaluated(#expression), (expression)) << #expression

TEST(Expressions, MeanWhatTheyDoInCpp) {
  constexpr int A = 7, ZERO = 0;  // NOLINT(*-identifier-naming)
  using std::max, std::min;
  EXPECT_AS_IN_CPP(1 + A * 3 - 20 / A % 4 - 2);
  EXPECT_AS_IN_CPP(-A / 2 + -A % 2 * - -3);
  EXPECT_AS_IN_CPP(A > 7 or (A >= 7 and A <= 7 and not(A < 7)));
  EXPECT_AS_IN_CPP(ZERO ? 1 : A != 7 ? 2 : !ZERO + min(A, 3) * max(A, 9));
  EXPECT_EQ(evaluated("1 || 0 && 0"), 1);
  EXPECT_EQ(evaluated("ceil_div(A, 2) * 100 + ceil_div(8, 2) * 10 + ceil_div(-A, 2) + A // 2"),
            440);
  EXPECT_EQ(evaluated("TYPE == 'float' && TYPE != \"int\" && TYPE != 0 && A == '7'"), 1);
  EXPECT_EQ(evaluated("ZERO == 0 || A / ZERO"), 1);
  EXPECT_EQ(evaluated("A % ZERO == 0"), std::nullopt);
}

TEST(Expressions, RefuseWhatCouldBeMisread) {
  for (const auto& [text, why] : std::vector<std::pair<std::string, std::string>>{
           {"1 < A < 3", "do not chain"},
           {"not A == 3", "parentheses"},
           {"A = 3", "'=' is not expected"},
           {"A ** 2", "'*' is no name"},
           {"A * 1.5", "'1.5' is no name"},
           {"010", "'010' is no name"},
           {"A, A", "',' is not expected"},
           {"(A", "')' is missing"},
           {"TYPE == 'a", "not closed"},
           {"", "ends too early"},
           {"TYPO", "Did you mean TYPE?"},
           {"pow(A, 2)", "no function pow"},
           {"TYPE + 1", "'float' is not a whole number"},
           {"9223372036854775807 + A", "overflow"},
           {std::string(100, '(') + "A", "too deeply"}})
    EXPECT_ERROR(evaluated(text), invalid_argument, why) << text;
  EXPECT_ERROR(evaluated(std::string(2000, '-') + "A"), limit_exceeded, "1024 bytes");
}

Space grid_of(int parameters, int values) {
  Space space;
  for (int i = 0; i < parameters; ++i) {
    auto& parameter = space.parameters.emplace_back(Space::Parameter{concat('P', i), {}});
    for (int value = 0; value < values; ++value) parameter.values.emplace_back(value);
  }
  return space;
}

Candidates candidates_of(const Space& space, std::vector<std::string> defines = {}) {
  return {{.source = Source::text(""), .kernels = {"k<${P0}>"}, .defines = std::move(defines)},
          space,
          {}};
}

TEST(Spaces, ListWhatTheRestrictionsAllowInOrder) {
  Space space = grid_of(2, 4);
  space.configs = {{{"T", "int"}, {"U", 1}}, {{"U", 2}, {"T", "half"}}, {{"T", "int"}, {"U", 1}}};
  space.restrictions = {"P0 % P1 == 1", "P0 + U <= MOST"};
  const Candidates candidates = candidates_of(space, {"MOST=4"});
  std::vector<std::string> configs;
  for (const Row& row : candidates.rows()) {
    configs.push_back(to_string(candidates.config(row)));
    EXPECT_EQ(candidates.row_of(candidates.values(row)), row);
  }
  EXPECT_EQ(configs, (std::vector<std::string>{"T=int U=1 P0=1 P1=2", "T=int U=1 P0=1 P1=3",
                                               "T=int U=1 P0=3 P1=2", "T=half U=2 P0=1 P1=2",
                                               "T=half U=2 P0=1 P1=3"}));
  const Request request = candidates.request(candidates.rows().back());
  EXPECT_EQ(request.kernels.front(), "k<1>");
  EXPECT_EQ(join(request.defines, " "), "MOST=4 T=half U=2 P1=3");

  // What a stored decision says is taken only if the space has it.
  EXPECT_FALSE(candidates.row_of({"int", "2", "1", "2"}));
  EXPECT_FALSE(candidates.row_of({"int", "1", "2", "2"}));
  EXPECT_FALSE(candidates.row_of({"int;", "1", "1", "2"}));
  EXPECT_EQ(candidates_of(space, {"MOST=4", "U=2", "P1=5"}).rows().size(), 1);
}

TEST(Spaces, RefuseWhatIsMalformedOrTooLarge) {
  EXPECT_ERROR(candidates_of({.parameters = {{"P0", {1}}, {"P0", {2}}}}), invalid_argument,
               "twice");
  EXPECT_ERROR(candidates_of({.parameters = {{"P0", {}}}}), invalid_argument, "no value");
  EXPECT_ERROR(candidates_of({.parameters = {{"A B", {1}}}}), invalid_argument, "'A B'");
  EXPECT_ERROR(candidates_of({.configs = {{{"P0", 1}}, {{"Q", 1}}}}), invalid_argument,
               "same parameters");
  EXPECT_ERROR(candidates_of({.parameters = {{"P0", {1}}}, .restrictions = {"P0 > 1"}}).rows(),
               invalid_argument, "leave no configuration");
  EXPECT_ERROR(candidates_of(grid_of(12, 10)).rows(), limit_exceeded, "over 1000000");
  EXPECT_EQ(candidates_of(grid_of(12, 10)).rows(1).size(), 1);
}

// Of 4,096 rows, 160 random ones would hold one of the best four in a seventh of the spaces.
TEST(Sampler, FindsTheBestOfALargeSpaceInAFewTries) {
  const std::vector<Row> rows = candidates_of(grid_of(6, 4)).rows();
  int found = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    const auto share = [&] { return static_cast<double>(random() % 1000) / 1000; };
    std::vector<std::pair<double, double>> bowls(6);
    for (auto& bowl : bowls) bowl = {3 * share(), share()};
    std::vector<double> times;
    for (const Row& row : rows) {
      double time = 1 + (0.3 * std::abs(row[0] + row[1] - row[2] - 2)) + (0.05 * share());
      for (std::size_t i = 0; i < row.size(); ++i)
        time += bowls[i].second * std::abs(row[i] - bowls[i].first);
      times.push_back(time);
    }

    Sampler sampler(rows);
    std::set<std::size_t> tried;
    double best = HUGE_VAL;
    for (int i = 0; i < 160; ++i) {
      const std::size_t place = sampler.next().value();
      EXPECT_TRUE(tried.insert(place).second);
      sampler.note(place, times[place]);
      best = std::min(best, times[place]);
    }
    if (std::ranges::count_if(times, [&](double time) { return time < best; }) < 4) ++found;
  }
  EXPECT_GE(found, 16);
}

TEST(Spaces, InAManifestAreCheckedWhenItIsRead) {
  const auto parse = [](const std::string& tune) {
    return server::Manifest::parse(
        "kernels:\n  k:\n    parameters: {N: 4}\n    tune:\n      " + tune, "kiln.yaml");
  };
  EXPECT_ERROR(parse("space: {M: [1]}\n      restrictions: [M < X]"), invalid_argument,
               "kiln.yaml:6: kernels.k.tune.restrictions[0]", "X is not a parameter");
  EXPECT_ERROR(parse("space: {M: []}"), invalid_argument, "tune.space.M", "at least one");
  EXPECT_ERROR(parse("space: {M: [1]}\n      block: [1, 2, 3, M]"), invalid_argument, "tune.block");
  EXPECT_ERROR(parse("block: 32"), invalid_argument, "needs a `space`");
  // A parameter's default is the first to be tried, and so is what the others are compared with.
  const auto space = parse("space: {N: [2, 4, 8]}").recipes.at("k").space;
  EXPECT_EQ(join(space->parameters.front()->values, " "), "4 2 8");
}

TEST(StoredDecisions, AreRefusedUnlessTheirPartsFit) {
  proto::Decision decision;
  decision.names = {"N"};
  decision.trials.emplace_back(std::make_unique<proto::Trial>())->values = {"1"};
  const auto reread = [&] { return proto::decode_decision(proto::encode_decision(decision)); };
  decision.winner = 0;
  EXPECT_EQ(proto::show_config(reread(), *decision.trials.front()), "N=1");
  decision.winner = 1;
  EXPECT_ERROR(reread(), protocol, "malformed");
  decision.winner = 0;
  decision.trials.front()->outcome = proto::Outcome::mismatched;
  EXPECT_ERROR(reread(), protocol, "malformed");
  decision.winner = -1;
  decision.names.emplace_back("M");
  EXPECT_ERROR(reread(), protocol, "malformed");
}

}  // namespace
}  // namespace kiln::client::tune
