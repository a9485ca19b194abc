// What each kernel of primitives.cu must write, worked out on the host one thread at a time.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace kiln::test::reference {

using Word = std::uint64_t;
using Row = std::vector<Word>;  ///< A result for each thread of the grid.
using Rows = std::vector<Row>;

enum class Scope : std::uint8_t { warp, block, cluster };

/// The threads from `first` up to `end`.
struct Team {
  std::size_t first = 0;
  std::size_t end = 0;

  [[nodiscard]] std::size_t mirror_of(std::size_t thread) const { return end - 1 - thread + first; }
};

/// One launch, with its threads numbered as one line.
struct Launch {
  std::size_t blocks = 0;
  std::size_t block_size = 0;
  std::size_t cluster_size = 0;
  std::vector<Word> words;  ///< Random; two for each thread.

  [[nodiscard]] std::size_t threads() const { return blocks * block_size; }

  [[nodiscard]] Team team(Scope scope, std::size_t thread) const {
    const std::size_t size = block_size * (scope == Scope::cluster ? cluster_size : 1);
    const Team whole = {thread - thread % size, thread - thread % size + size};
    if (scope != Scope::warp) return whole;
    const std::size_t first = thread - thread % size % 32;
    return {first, std::min(first + 32, whole.end)};
  }

  [[nodiscard]] Row row(const std::function<Word(std::size_t thread)>& result) const {
    Row results(threads());
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = result(i);
    return results;
  }

  /// Each thread's word, shifted right and masked.
  [[nodiscard]] Row bits(Word mask, int shift = 0) const {
    return row([&](std::size_t i) { return words[i] >> shift & mask; });
  }
};

constexpr Word low_half = 0xffffffff;

inline Rows lane_masks(const Launch& launch) {
  const auto mask = [&](auto compare) {
    return launch.row([&](std::size_t i) {
      Word lanes = 0;
      for (std::size_t lane = 0; lane < 32; ++lane) {
        if (compare(lane, i % launch.block_size % 32)) lanes |= Word{1} << lane;
      }
      return lanes;
    });
  };
  return {mask(std::less{}), mask(std::less_equal{}), mask(std::equal_to{}),
          mask(std::greater_equal{}), mask(std::greater{})};
}

inline Rows matches(const Launch& launch) {
  Rows rows;
  for (const Word key : Row{low_half, 0x80000003, 0, 0x8000000100000001, 0x80000000, 0x81, 7, 7}) {
    rows.push_back(launch.row([&](std::size_t i) {
      const Team warp = launch.team(Scope::warp, i);
      Word lanes = 0;
      for (std::size_t j = warp.first; j < warp.end; ++j) {
        if ((launch.words[j] & key) == (launch.words[i] & key)) {
          lanes |= Word{1} << (j - warp.first);
        }
      }
      return lanes;
    }));
  }
  return rows;
}

using Operator = Word (*)(Word, Word);

inline Word add(Word a, Word b) {
  return (a + b) & low_half;
}

template <class T>
Word least(Word a, Word b) {
  return static_cast<T>(a) < static_cast<T>(b) ? a : b;
}

template <class T>
Word greatest(Word a, Word b) {
  return static_cast<T>(a) > static_cast<T>(b) ? a : b;
}

/// Of two affine maps, each with its scale in the low half and its offset in the high one.
inline Word compose(Word a, Word b) {
  return (a * b & low_half) | ((a >> 32) * b + (b >> 32)) << 32;
}

inline Row with_bits(Row values, Word bits) {
  for (Word& value : values) value |= bits;
  return values;
}

inline Row inclusive(const Launch& launch, Scope scope, Row values, Operator op) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i != launch.team(scope, i).first) values[i] = op(values[i - 1], values[i]);
  }
  return values;
}

inline Row exclusive(const Launch& launch, Scope scope, const Row& values, Word initial,
                     Operator op) {
  Word sum = initial;
  return launch.row([&](std::size_t i) {
    sum = i == launch.team(scope, i).first ? initial : op(sum, values[i - 1]);
    return sum;
  });
}

inline Row total(const Launch& launch, Scope scope, const Row& values, Operator op) {
  const Row sums = inclusive(launch, scope, values, op);
  return launch.row([&](std::size_t i) { return sums[launch.team(scope, i).end - 1]; });
}

template <Scope scope>
Rows reductions(const Launch& launch) {
  const Row low = launch.bits(low_half);
  return {total(launch, scope, low, add),
          total(launch, scope, launch.bits(low_half, 32), add),
          total(launch, scope, low, least<unsigned>),
          total(launch, scope, low, greatest<unsigned>),
          total(launch, scope, launch.bits(0x7fffffff), least<int>),
          total(launch, scope, with_bits(low, 0x80000000), greatest<int>),
          total(launch, scope, low, greatest<int>),
          total(launch, scope, launch.bits(0xff), add),
          total(launch, scope, with_bits(launch.bits(~Word{0}), 1), compose)};
}

template <Scope scope>
Rows scans(const Launch& launch) {
  const Row maps = with_bits(launch.bits(~Word{0}), 1);
  return {inclusive(launch, scope, launch.bits(low_half), add),
          exclusive(launch, scope, launch.bits(low_half, 32), 5, add),
          inclusive(launch, scope, maps, compose),
          total(launch, scope, maps, compose),
          exclusive(launch, scope, maps, 0x700000003, compose),
          total(launch, scope, maps, compose)};
}

inline Rows contended_atomics(const Launch& launch) {
  const auto cell = [&](std::size_t i) { return i / launch.block_size * 4 + launch.words[i] % 4; };
  Row cells(4 * launch.blocks);
  for (std::size_t i = 0; i < launch.threads(); ++i) cells[cell(i)] += launch.words[i] / 4 % 4 - 1;

  // Seven types in shared memory, then in global. All are sign-extended but `unsigned`.
  Rows rows(14, launch.row([&](std::size_t i) { return cells[cell(i)]; }));
  rows[1] = rows[8] = launch.row([&](std::size_t i) { return cells[cell(i)] & low_half; });
  return rows;
}

inline double from_finite_half(Word bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const Word digits = (bits & 0x3ff) | (exponent == 0 ? 0 : 0x400);
  const double size = std::ldexp(static_cast<double>(digits), std::max(exponent, 1) - 25);
  return (bits & 0x8000) == 0 ? size : -size;
}

inline double round_to_half(double value) {
  if (value == 0) return value;
  const double step = std::ldexp(1, std::max(std::ilogb(value), -14) - 10);
  const double rounded = std::nearbyint(value / step) * step;
  return std::abs(rounded) > 65504 ? std::copysign(HUGE_VAL, value) : rounded;
}

inline Rows rounded_atomics(const Launch& launch) {
  const auto doubles = [&](const std::function<double(Word)>& result) {
    return launch.row([&](std::size_t i) { return std::bit_cast<Word>(result(launch.words[i])); });
  };
  // Adding it to the zeroed cell turns -0 into 0.
  const auto first_half = [](Word word) { return 0.0 + from_finite_half(word & 0xfbff); };
  return {Row(launch.threads(), 0),
          doubles([](Word word) { return static_cast<double>(word); }),
          doubles([](Word word) {
            return static_cast<double>(word) - static_cast<double>(word & low_half);
          }),
          doubles(first_half),
          doubles([&](Word word) {
            return round_to_half(first_half(word) + from_finite_half(word >> 16 & 0xfbff));
          }),
          Row(launch.threads(), 1)};
}

template <class Byte>
Row dot_product(const Launch& launch, Word initial) {
  return launch.row([&](std::size_t i) {
    const auto bytes = std::bit_cast<std::array<Byte, 8>>(launch.words[i]);
    int dot = 0;
    for (std::size_t j = 0; j < 4; ++j) dot += bytes[j] * bytes[j + 4];
    return add(initial, static_cast<Word>(dot));
  });
}

inline Rows dot_products(const Launch& launch) {
  return {dot_product<std::int8_t>(launch, 0x7fffff00),
          dot_product<std::uint8_t>(launch, 0xffff0000)};
}

inline Rows copies(const Launch& launch) {
  Rows rows;
  for (const std::size_t size : {16U, 2U, 12U, 8U}) {
    rows.push_back(launch.row([&](std::size_t i) {
      const std::size_t at = size * launch.team(Scope::block, i).mirror_of(i);
      Word digest = 0;
      for (const std::byte byte : std::as_bytes(std::span(launch.words)).subspan(at, size)) {
        digest = digest * 257 + std::to_integer<Word>(byte);
      }
      return digest;
    }));
  }
  return rows;
}

inline Rows cluster_peers(const Launch& launch) {
  return {launch.row([&](std::size_t i) { return i / launch.block_size % launch.cluster_size; }),
          Row(launch.threads(), launch.cluster_size),
          launch.row([&](std::size_t i) { return i / launch.block_size / launch.cluster_size; }),
          Row(launch.threads(), launch.blocks / launch.cluster_size),
          launch.row([&](std::size_t i) {
            return launch.words[launch.team(Scope::cluster, i).mirror_of(i)];
          })};
}

inline Rows grid_rounds(const Launch& launch) {
  Rows rows;
  for (Word round = 0; round < 3; ++round) {
    rows.push_back(
        launch.row([&](std::size_t i) { return launch.words[launch.threads() - 1 - i] + round; }));
  }
  return rows;
}

}  // namespace kiln::test::reference
