#pragma once

#include <cstdint>

namespace kiln::test {

/// What libescapes.so tries when its process gets SIGUSR1, as a compiler that a source has taken
/// over would. All aim at the test's own folder, which ESCAPES names. The process then exits with
/// `no_escape` plus the number of those that worked.
inline constexpr int ways_to_escape = 15;
inline constexpr int no_escape = 100;

/// What it wastes when SIGUSR2 comes with one of these as its value.
enum class Waste : std::uint8_t { time, memory, processes };

}  // namespace kiln::test
