#pragma once

#include <cstdlib>
#include <random>

namespace kiln::test {

/// `./dev soak` sets KILN_TEST_LONG, to run some tests at a size that CI has no time for.
inline bool is_long_run() {
  return std::getenv("KILN_TEST_LONG") != nullptr;
}

/// Random choices that repeat, unless KILN_TEST_SEED names another seed than 1.
class Chance {
 public:
  explicit Chance(std::size_t stream = 0) : engine_(seeded(stream)) {}

  /// From 0 up to, and without, `count`.
  unsigned below(std::size_t count) { return static_cast<unsigned>(engine_() % count); }

  template <class Items>
  const auto& among(const Items& items) {
    return items.at(below(items.size()));
  }

 private:
  static std::mt19937 seeded(std::size_t stream) {
    const char* const seed = std::getenv("KILN_TEST_SEED");
    std::seed_seq seeds{seed != nullptr ? std::stoul(seed) : 1, stream};
    return std::mt19937(seeds);
  }

  std::mt19937 engine_;
};

}  // namespace kiln::test
