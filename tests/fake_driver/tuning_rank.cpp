// A process that tunes on the fake driver, and prints the winner's time and whether it searched.
// Usage: tuning_rank RUN_LIMIT_MS [NANOSECONDS ACT]...

#include <iostream>

#include "tests/fake_driver/candidates.hpp"

int main(int argc, char** argv) try {
  using namespace kiln;
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::vector<Config> configs;
  for (std::size_t i = 1; i + 1 < words.size(); i += 2)
    configs.push_back({{"NS", words[i]}, {"ACT", words[i + 1]}});
  TuneOptions options{.run_limit = std::chrono::milliseconds(std::stoi(words.at(0)))};
  options.progress = [](const TuneProgress& progress) { std::cerr << to_string(progress) << '\n'; };

  const Tuner tuner =
      Client().autotune(test::candidate_request(), test::space_of(configs), options);
  const Tuned& tuned = test::CandidateData().tune(tuner);
  std::cout << tuned.config["NS"] << (tuned.searched_here ? " searched" : " found");
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
