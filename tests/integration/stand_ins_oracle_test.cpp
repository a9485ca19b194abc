// The stand-in headers, held to the real ones that nvcc reads.

#include "tests/integration/oracle.hpp"

namespace kiln::test {
namespace {

Words kinds_of(std::string_view expressions) {
  Words values;
  for (const std::string& each : split(expressions, ';'))
    values.push_back(concat("Kind<decltype(", each, ")>::value"));
  return values;
}

constexpr std::string_view standard_types = R"(
  std::int_fast8_t; std::int_fast16_t; std::uint_fast32_t; std::intmax_t; std::max_align_t; std::byte;
  std::nullptr_t; std::clock_t; wchar_t; long double; std::array<char, 0>; std::array<double, 3>;
  std::array<Empty, 2>; std::pair<char, long>; std::pair<Empty, char>; std::tuple<>; std::tuple<Empty>;
  std::tuple<char, double, char>; std::tuple<Empty, int, Empty>; std::tuple<int&, std::tuple<char>>;
  std::optional<char>; std::optional<double>; std::optional<Empty>; std::optional<std::pair<int, char>>;
  std::complex<float>; std::complex<double>; std::string_view; std::span<int>; std::span<int, 2>;
  std::initializer_list<int>; std::reference_wrapper<int>; std::reverse_iterator<int*>;
  std::aligned_storage_t<3>; std::aligned_storage_t<5, 4>; std::strong_ordering; std::less<>;
  std::tuple<char, std::tuple<char, int>>; Derived<std::optional<int>>; Derived<std::tuple<char, int>>;
  Derived<std::pair<int, char>>; decltype(NULL); std::ratio<1, 2>; std::float_round_style; std::div_t; std::vector<int>; std::string)";

constexpr std::string_view standard_expressions = R"(
  int64_t(); uint64_t(); intptr_t(); std::ptrdiff_t(); int_least64_t(); int_fast16_t(); int8_t();
  INT64_MAX; UINT64_MAX; INT64_C(1); UINT32_C(1); SIZE_MAX; LONG_MAX; LLONG_MIN; UINT_MAX; CHAR_MAX;
  M_PI; M_PIf; INFINITY; NAN; HUGE_VAL; FLT_MAX; DBL_EPSILON; CLOCKS_PER_SEC;
  std::abs(1); std::abs(1L); std::abs(1LL); std::abs(1.f); std::abs(short()); abs(1.f); abs(1L);
  std::sqrt(1); std::sqrt(1.f); sqrt(1); sqrt(1.f); std::pow(1.f, 2); std::pow(1.f, 2.f); std::pow(1, 2);
  std::pow(1.f, 2.); std::fmax(1.f, 2); std::atan2(1.f, 1.f); std::isnan(1.f); std::signbit(1.);
  std::ldexp(1.f, 2); std::lround(1.f); std::llrint(1); std::ilogb(1.f); std::fma(1.f, 1.f, 1.f);
  std::fma(1.f, 1, 1.f); std::hypot(1.f, 1.f); std::floor(1); min(1, 2u); min(1L, 2L); max(1.f, 2.);
  std::gcd(1, 2L); std::popcount(1u); std::norm(std::complex<float>());
  std::common_type_t<char, short>(); std::make_signed_t<size_t>())";

constexpr std::string_view standard_constants = R"(
  CHAR_MIN; CHAR_BIT; INT_MIN; INT_FAST16_MAX; UINT_FAST32_MAX; RAND_MAX; FP_NAN; FP_NORMAL; FP_ILOGB0;
  FLT_MANT_DIG; DBL_MAX_EXP; M_PI * 1e15; M_SQRT2 * 1e15; M_LN2f * 1e7; FLT_EPSILON * 1e20; __cplusplus;
  BYTE_ORDER; std::numeric_limits<long>::digits; std::numeric_limits<bool>::max();
  std::numeric_limits<float>::max_exponent10; std::numeric_limits<double>::max_digits10;
  std::numeric_limits<char>::is_signed; std::numeric_limits<int>::is_modulo;
  std::numeric_limits<long double>::digits; std::numeric_limits<int>::traps;
  std::is_integral_v<__int128>; std::is_signed_v<wchar_t>; std::is_floating_point_v<long double>;
  std::is_trivially_copyable_v<std::pair<int, int>>; std::is_trivially_copyable_v<std::tuple<int>>;
  std::is_trivially_copyable_v<std::optional<int>>; std::is_trivially_copyable_v<std::complex<float>>;
  std::is_empty_v<std::tuple<Empty>>; std::is_standard_layout_v<std::tuple<int, char>>;
  std::is_aggregate_v<std::array<int, 1>>; std::tuple_size_v<std::array<int, 3>>;
  offsetof(float4, z); std::numbers::pi * 1e15; std::clamp(7, 1, 5); std::max({1, 9, 3}))";

TEST_F(Oracle, TheStandInsHaveNvccsSizesOverloadsAndConstants) {
  Words values = layouts_of(standard_types);
  for (const Words& more : {kinds_of(standard_expressions), split(standard_constants, ';')})
    values.insert(values.end(), more.begin(), more.end());

  const std::set<std::string> served = expect_the_same(
      concat(includes_of(headers_with_stand_ins), overloads), values, {"-std=c++20"}, 32);
  EXPECT_GT(served.size(), values.size() * 9 / 10);
}

constexpr std::string_view class_types = R"(
  tuple<>; tuple<int>; tuple<int, float>; tuple<Empty>; tuple<int&>; tuple<const int>; tuple<Moving>;
  pair<int, float>; pair<int&, int>; pair<const int, int>; pair<Moving, int>; array<int, 2>;
  array<int, 0>; optional<int>; complex<float>; complex<int>; string_view; reverse_iterator<int*>)";

// What can be done with each of `types`, and whether trivially or with no exception.
Words traits_of(std::string_view types) {
  Words values;
  for (const std::string& type : split(types, ';')) {
    for (const char* how : {"", "trivially_", "nothrow_"}) {
      for (const char* member :
           {"default_constructible", "copy_constructible", "move_constructible", "copy_assignable",
            "move_assignable", "destructible"})
        values.push_back(concat("std::is_", how, member, "_v<std::", type, '>'));
    }
    for (const char* trait : {"trivially_copyable", "trivial", "standard_layout", "empty"})
      values.push_back(concat("std::is_", trait, "_v<std::", type, '>'));
  }
  return values;
}

TEST_F(Oracle, TheStandInsAreMadeAssignedAndConvertedAsNvccsAre) {
  const std::string start = concat(includes_of(headers_with_stand_ins), overloads, R"(
    struct Moving { Moving() = default; Moving(Moving&&) = default; Moving& operator=(Moving&&) = default; int a; };
  )");
  Words values = traits_of(class_types);
  const Words parts = {"float", "double", "long double", "int"};
  for (const std::string& a : parts) {
    for (const std::string& b : parts) {
      for (const char* relation : {"convertible", "constructible", "assignable"})
        values.push_back(
            concat("std::is_", relation, "_v<std::complex<", a, ">, std::complex<", b, ">>"));
    }
  }
  EXPECT_EQ(expect_the_same(start, values, {"-std=c++17"}, values.size()).size(), values.size());
  std::ranges::copy(traits_of("span<int>; span<int, 0>; span<int, 2>; reference_wrapper<int>"),
                    std::back_inserter(values));
  EXPECT_EQ(expect_the_same(start, values, {"-std=c++20"}, values.size()).size(), values.size());
}

TEST_F(Oracle, PairsAndTuplesMoveTheirElementsWhereNvccsDo) {
  const std::string start = includes_of("tuple utility") + R"(
    using std::pair, std::tuple;
    struct Mark {
      int moves = 0;
      Mark() = default;
      Mark(const Mark&) = default;
      constexpr Mark(Mark&&) : moves(1) {}
      Mark& operator=(const Mark&) = default;
      constexpr Mark& operator=(Mark&&) { return moves = 2, *this; }
    };
    template <class To, class From> constexpr int made() { From a; To b(std::move(a)); return std::get<0>(b).moves; }
    template <class To, class From> constexpr int assigned() { From a; To b; b = std::move(a); return std::get<0>(b).moves; }
  )";
  Words values;
  for (const char* how : {"made", "assigned"}) {
    for (const char* types :
         {"tuple<Mark, int>, tuple<Mark, int>", "tuple<Mark, long>, tuple<Mark, int>",
          "tuple<Mark, long>, pair<Mark, int>", "pair<Mark, int>, pair<Mark, int>",
          "pair<Mark, long>, pair<Mark, int>"})
      values.push_back(concat(how, '<', types, ">()"));
  }
  EXPECT_EQ(expect_the_same(start, values, {"-std=c++20"}, values.size()).size(), values.size());
}

TEST_F(Oracle, TheDriversHeaderLeavesNoMacroOfWindows) {
  const Words values = {truth_of("defined(__stdcall)"), truth_of("defined(_WIN32)"),
                        "sizeof(int (CUDA_CB*)()) + sizeof(int (CUDAAPI*)())"};
  EXPECT_EQ(expect_the_same(includes_of("cuda.h"), values, {}, 1).size(), values.size());
}

TEST_F(Oracle, TheStandInsSwapSortAndReferAsNvccsDo) {
  const std::string start = includes_of("algorithm functional optional tuple utility") + R"(
    struct Entry { int key, value; };
    template <class Step> constexpr int after(Step step) {
      int a = 1, b = 2, c = 3, d = 4;
      step(a, b, c, d);
      return 1000 * a + 100 * b + 10 * c + d;
    }
    #define AFTER(name, ...) constexpr int name = after([](int& a, int& b, int& c, int& d) { __VA_ARGS__; });
    AFTER(ties, auto t = std::tie(a, b), u = std::tie(c, d); std::swap(t, u))
    AFTER(pairs, std::pair<int&, int&> t(a, b), u(c, d); t.swap(u))
    AFTER(wrapped, std::make_tuple(std::ref(a)) = std::tie(d); std::make_pair(std::ref(b), c).first = 9)
    AFTER(sorted, Entry e[] = {{1, a}, {1, b}, {0, c}, {1, d}};
          std::sort(e, e + 4, [](Entry x, Entry y) { return x.key < y.key; });
          a = e[0].value, b = e[1].value, c = e[2].value, d = e[3].value)
  )";
  const Words values = {"ties", "pairs", "wrapped", "sorted",
                        "*std::optional<bool>(std::optional<int>(0))"};
  EXPECT_GE(expect_the_same(start, values, {"-std=c++20"}, 1).size(), 4);
}

}  // namespace
}  // namespace kiln::test
