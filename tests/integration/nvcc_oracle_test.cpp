// nvcc is the oracle: whatever NVRTC serves must be what nvcc itself makes of the same source.

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/text.hpp"
#include "server/worker/dialect/macros.hpp"
#include "tests/support/daemon.hpp"
#include "tests/support/raw_nvrtc.hpp"
#include "tests/support/requests.hpp"

namespace kiln::test {
namespace {

using MacroValues = std::map<std::string, std::string>;
using Probed = std::map<std::size_t, std::string>;

// All that have a stand-in, with or without contents.
constexpr std::string_view headers_with_stand_ins =
    "cstdint cinttypes climits cfloat cstddef cstdlib cstdio cstring ctime cassert cmath limits "
    "type_traits algorithm array bit concepts functional iterator numbers numeric optional ratio "
    "span string_view tuple utility complex compare initializer_list new cstdarg any atomic bitset "
    "cctype cerrno cfenv charconv chrono clocale codecvt cwchar cwctype deque exception filesystem "
    "forward_list fstream future iomanip ios iosfwd iostream istream list locale map memory mutex "
    "ostream queue random regex set sstream stack stdexcept streambuf string system_error thread "
    "typeinfo unordered_map unordered_set valarray variant vector version condition_variable";

std::string includes_of(std::string_view headers) {
  std::string text;
  for (const std::string& header : split(headers, ' ')) text += concat("#include <", header, ">\n");
  return text;
}

MacroValues macros_in(const std::string& listing) {
  constexpr std::string_view start = "#define ";
  MacroValues macros;
  for (const std::string& line : split(listing, '\n')) {
    const std::size_t end = std::min(line.find_first_of(" (", start.size()), line.size());
    if (line.starts_with(start))
      macros[line.substr(start.size(), end - start.size())] = line.substr(end);
  }
  return macros;
}

// A source in which each of `values`, a constant expression, becomes part of a kernel's name.
std::string probing(const std::string& start, const Words& values) {
  std::string text = start + "\ntemplate <int, long> __global__ void probe() {}\n";
  for (std::size_t i = 0; i < values.size(); ++i)
    text += concat("template __global__ void probe<", i, ", (long)(\n", values[i], "\n)>();\n");
  return text;
}

Probed probes_in(const std::string& ptx) {
  constexpr std::string_view mark = ".entry _Z5probeILi";
  Probed values;
  for (std::size_t at = ptx.find(mark); at != std::string::npos; at = ptx.find(mark, at + 1)) {
    const std::string name = ptx.substr(at + mark.size(), 64);
    const std::size_t value = name.find("ELl") + 3;
    values[std::stoul(name)] = name.substr(value, name.find('E', value) - value);
  }
  return values;
}

std::string truth_of(const std::string& condition) {
  return concat("#if ", condition, "\n1\n#else\n0\n#endif");
}

class Oracle : public ::testing::Test {
 protected:
  [[nodiscard]] std::string nvcc(const std::string& source, Words flags) const {
    flags.insert(flags.begin(),
                 {first_toolkit().nvcc_places.front(), "-gencode=arch=compute_90a,code=compute_90a",
                  dir.write("oracle.cu", source), "-o", dir.path("out")});
    const Finished finished = run(flags);
    EXPECT_EQ(finished.status, 0) << finished.err;
    return read_text(dir.path("out"));
  }

  [[nodiscard]] MacroValues nvcc_macros(const std::string& source, Words flags) const {
    flags.insert(flags.end(), {"-E", "-Xcompiler", "-dM"});
    return macros_in(nvcc(source, flags));
  }

  // Nothing if NVRTC does not serve it.
  [[nodiscard]] std::optional<Probed> nvrtc(const std::string& source, const Words& flags) const
      try {
    Request request = text_request(source, "compute_90a");
    request.flags = flags;
    request.compiler = "nvrtc";
    return probes_in(std::string(client.compile(request).code()));
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::compile_failed) << error.what();
    return std::nullopt;
  }

  // Holds each of `values` to "the same, or not served by NVRTC", and gives those that are served.
  // They are tried `together` at a time, and a group that is refused is tried in halves.
  std::set<std::string> expect_the_same(const std::string& start, const Words& values, Words flags,
                                        std::size_t together) {
    std::vector<std::pair<std::size_t, std::size_t>> groups;
    for (std::size_t at = 0; at < values.size(); at += together)
      groups.emplace_back(at, std::min(together, values.size() - at));
    Words served;
    Words answers;
    while (!groups.empty()) {
      const auto [first, count] = groups.back();
      groups.pop_back();
      const auto part = std::span(values).subspan(first, count);
      if (const auto probed = nvrtc(probing(start, {part.begin(), part.end()}), flags)) {
        served.insert(served.end(), part.begin(), part.end());
        for (std::size_t i = 0; i < count; ++i) answers.push_back(probed->at(i));
      } else if (count > 1) {
        groups.insert(groups.end(),
                      {{first, count / 2}, {first + (count / 2), count - (count / 2)}});
      }
    }
    flags.insert(flags.end(), {"-ptx", "--expt-relaxed-constexpr"});
    const Probed expected = probes_in(nvcc(probing(start, served), flags));
    for (std::size_t i = 0; i < served.size(); ++i)
      EXPECT_EQ(answers[i], expected.at(i)) << served[i];
    return {served.begin(), served.end()};
  }

  // Whether each is defined, and for those that NVRTC serves, the value of each that is a number.
  std::set<std::string> expect_the_same_macros(const std::string& start, const MacroValues& macros,
                                               const Words& flags) {
    // A refusal shows only that one test in a source was a stop, so each that may be one needs a
    // compile of its own. The others are tried together.
    Words alone;
    Words together;
    for (const auto& [name, value] : macros) {
      (server::kind_of_macro(name) == server::MacroKind::agrees ? together : alone)
          .push_back(truth_of(concat("defined(", name, ')')));
    }
    std::set<std::string> served = expect_the_same(start, together, flags, together.size());
    served.merge(expect_the_same(start, alone, flags, 1));

    std::set<std::string> names;
    Words values;
    for (const auto& [name, value] : macros) {
      if (!served.contains(truth_of(concat("defined(", name, ')')))) continue;
      names.insert(name);
      const bool is_integer =
          value.size() > 1 && value[0] == ' ' &&
          value.find_first_not_of("0123456789abcdefxUL()+- ") == std::string::npos;
      if (is_integer) values.push_back(truth_of(concat(name, " == (", value, ')')));
    }
    expect_the_same(start, values, flags, values.size());
    return names;
  }

  TempDir dir;
  Daemon daemon{{"--header-cache-size", "0"}};
  Client client = daemon.client();
};

TEST_F(Oracle, EveryMacroThatNvccPredefinesIsTheSameOrStopsNvrtc) {
  const MacroValues macros = nvcc_macros("", {});
  ASSERT_GT(macros.size(), 2000);
  const std::set<std::string> served = expect_the_same_macros("", macros, {});
  for (const char* fact : {"__linux__", "__BYTE_ORDER__", "__SIZEOF_POINTER__", "INT_MAX", "M_PI",
                           "__NVCC__", "__GNUC__", "CUDART_VERSION"})
    EXPECT_TRUE(served.contains(fact)) << fact;
  EXPECT_FALSE(served.contains("PATH_MAX"));
}

TEST_F(Oracle, SoIsEveryMacroThatStandardHeadersOrFlagsAdd) {
  const Words flags = {"-std=c++20",        "-O3",
                       "--extended-lambda", "--expt-relaxed-constexpr",
                       "-default-stream",   "per-thread",
                       "-Xcompiler",        "-fopenmp,-pthread,-ffast-math,-fPIC,-fcoroutines"};
  MacroValues macros = nvcc_macros(includes_of(headers_with_stand_ins), flags);
  for (const auto& [name, value] : nvcc_macros("", {})) macros.erase(name);
  ASSERT_GT(macros.size(), 500);
  // The library's own are many, and those that are listed meet the same guard as in the last test.
  std::erase_if(macros, [](const auto& macro) {
    return matches_any(macro.first, "_* E* PRI* SCN* CPU_* CLONE_* LC_* PTHREAD_*") &&
           server::kind_of_macro(macro.first) != server::MacroKind::agrees;
  });
  const std::set<std::string> served =
      expect_the_same_macros(includes_of("iostream cstdint cfloat"), macros, flags);
  for (const char* fact :
       {"INT64_MAX", "FLT_MAX", "__CUDACC_EXTENDED_LAMBDA__", "CUDA_API_PER_THREAD_DEFAULT_STREAM"})
    EXPECT_TRUE(served.contains(fact)) << fact;
}

TEST_F(Oracle, SoIsEveryMacroThatOnlyNvrtcPredefines) {
  ::testing::internal::CaptureStdout();
  // It prints them, and then ends as a failed compile.
  EXPECT_ANY_THROW(raw_nvrtc_output("", "compute_90a", {"-Xcudafe=--list_macros", "--std=c++20"}));
  std::fflush(stdout);
  MacroValues macros = macros_in(::testing::internal::GetCapturedStdout());
  ASSERT_TRUE(macros.contains("__USE_FAST_MATH__"));
  for (const auto& [name, value] : nvcc_macros("", {"-std=c++20"})) macros.erase(name);
  // A file that tests for NVRTC keeps its conditionals.
  std::erase_if(macros, [](const auto& macro) { return macro.first.starts_with("__CUDACC_RTC"); });
  expect_the_same_macros("", macros, {"-std=c++20"});
}

Words layouts_of(std::string_view types) {
  Words values;
  for (const std::string& type : split(types, ';'))
    values.push_back(concat("1000 * sizeof(", type, ") + alignof(", type, ')'));
  return values;
}

// Which of the two 64-bit types, or of the floating-point ones, an overload would take.
constexpr std::string_view overloads = R"(
  struct Empty {};
  template <class Base> struct Derived : Base { char last; };
  template <class T> struct Kind { static constexpr int value = 0; };
  #define KIND(T, N) template <> struct Kind<T> { static constexpr int value = N; };
  KIND(bool, 1) KIND(int, 2) KIND(unsigned, 3) KIND(long, 4) KIND(unsigned long, 5) KIND(long long, 6)
  KIND(unsigned long long, 7) KIND(float, 8) KIND(double, 9) KIND(short, 10) KIND(signed char, 11)
)";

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

TEST_F(Oracle, VariadicMacrosCountAsNvccsDoOrStopNvrtc) {
  const std::string start = R"(
    #define FOURTH(a, b, c, n, ...) n
    #define COUNT(...) FOURTH(0, ##__VA_ARGS__, 2, 1, 0, )
    #define COUNT_MORE(first, rest...) FOURTH(first, ##rest, 3, 2, 1, )
    #define FORWARD(...) COUNT_MORE(x, __VA_ARGS__)
    #define HAS_ANY(...) FOURTH(0, 0 __VA_OPT__(, ) 0, 1, 0, )
  )";
  const Words values = {"COUNT()",    "COUNT(-1, \"a\")", "FORWARD()",
                        "FORWARD(a)", "HAS_ANY()",        "HAS_ANY(a)"};
  for (const Words& flags : {Words(), Words{"-std=c++17"}, Words{"-std=c++20", "-w"}}) {
    const std::set<std::string> served = expect_the_same(start, values, flags, 1);
    EXPECT_TRUE(served.contains(values[1]) && served.contains(values[3]));
    EXPECT_EQ(served.contains(values[0]), flags.empty());
  }
}

TEST_F(Oracle, WhatCcclsHeadersDefineIsTheSameOrStopsNvrtc) {
  Words values;
  for (const char* name : {"FLT_MAX", "DBL_EPSILON", "LDBL_MAX", "EINVAL", "INT32_MAX"})
    values.push_back(truth_of(concat("defined(", name, ')')));
  EXPECT_TRUE(expect_the_same(includes_of("cuda/std/limits"), values, {}, 1).contains(values[0]));
  expect_the_same(includes_of("cuda/std/type_traits"), values, {}, 1);
}

constexpr std::string_view libcudacxx_types = R"(
  uint_fast16_t; int_fast32_t; cs::uint_fast32_t; cs::int_fast16_t; cs::max_align_t; cs::intmax_t;
  cs::aligned_storage<3>::type; cs::aligned_storage<40>::type; cs::array<int, 0>; cs::pair<Empty, int>;
  cs::tuple<Empty, int, Empty>; cs::tuple<char, long>; cs::optional<Empty>; cs::optional<long>;
  cs::variant<char, Empty>; cs::expected<int, Empty>; cs::complex<float>; cs::span<int, 2>;
  cs::extents<int, 2, 3>; cs::mdspan<int, cs::extents<int, 2>>; cs::mdspan<int, cs::dextents<int, 2>>;
  cs::bitset<9>; cs::atomic<char>; cs::chrono::hours; cs::chrono::days; cs::chrono::nanoseconds;
  cs::time_t; cs::unique_ptr<int>; cs::reverse_iterator<int*>)";

TEST_F(Oracle, LibcudacxxHasNvccsSizes) {
  const Words values = layouts_of(libcudacxx_types);
  std::string start;
  for (const char* header : {"cstdint", "cstddef", "array", "tuple", "optional", "variant",
                             "expected", "complex", "span", "mdspan", "bitset", "atomic", "chrono",
                             "ctime", "iterator", "__memory/unique_ptr.h"})
    start += concat("#include <cuda/std/", header, ">\n");
  start += concat("namespace cs = cuda::std;\n", overloads);
  for (const char* standard : {"-std=c++17", "-std=c++20"})
    EXPECT_EQ(expect_the_same(start, values, {standard}, values.size()).size(), values.size())
        << standard;
}

// Each case declares `S`. A `+` in front says that NVRTC reads it rightly, and so must serve it.
constexpr std::string_view layout_cases = R"cases(
+struct __attribute__((packed)) S { char a; int b; };
+struct S { char a; int b __attribute__((packed)); };
+struct __attribute__((packed, aligned(2))) S { char a; int b[2]; unsigned c : 3; };
+struct __align__(16) S { float x, y, z; };
+struct ALIGN(8) S { char a; };
+struct SIXTEEN S { char a; };
+struct PACKED S { char a; long b; };
+struct NOTHING S final { char a; };
+typedef struct __align__(8) { char a; } S;
+typedef struct { float x, y, z; } S __align__(16);
+typedef struct { char a; } NOTHING S, *Pointer;
+struct S { char a; __align__(8) char b[3]; };
+struct S { char a; float b[4] __attribute__((aligned(16))); };
+struct S { char a; int ALIGN(8) b; };
+struct S { char a; } __device__ variable;
+struct S { struct { int a; } inner, other; char b; };
+template <int N> struct alignas(N) T { char a; }; using S = T<32>;
+enum __attribute__((packed)) S { one };
+typedef int I __attribute__((aligned(1))); struct S { char a; I b; };
+struct S { char a; int b : 3; long c : 40; int : 0; short d : 9; };
+@#pragma pack(push, 1)@struct S { char a; int b; double* c; };@#pragma pack(pop)
+typedef unsigned u32; struct __attribute__((packed)) S { char a; u32 b, c[2]; const u32 d : 3; };
+typedef short i16; enum E { one }; typedef struct PACKED { char a; i16 b; E e; } S;
+typedef long i64;@#pragma pack(push, 2)@struct S { char a; i64 b; };@#pragma pack(pop)
typedef int I __attribute__((aligned(16))); struct PACKED S { char a; I b; };
typedef int I __attribute__((aligned(16)));@#pragma pack(push, 2)@struct S { char a; I b; };@#pragma pack(pop)
struct A { __device__ A() {} int x; }; struct PACKED S { char a; A *b, c[2]; };
struct A { __device__ A() {} int x; }; struct PACKED S { char a; A b[2 * 2]; };
template <class T> struct A { __device__ A() {} T x; }; struct PACKED S { char a; A<int*> b; };
struct A { __device__ A() {} int x; }; struct PACKED S { char a; struct { A b; } c; };
+struct S { int m, n, PACK_N; };
+struct PACKED A { char a; int b; }; struct PACKED S { A a; short b; };
+@#define WIDE(n) struct __align__(n)@WIDE(16) S { float a[3]; };
@#define NARROW(n) struct __align__(n)@NARROW(8) S { float4 a; };
struct A { __device__ A() {} int x; }; struct __attribute__((unused, packed)) S { char a; A b; };
struct A { __device__ A() {} int x; };@#define HEAD struct __attribute__((packed))@HEAD S { char a; A b; };
struct A { __device__ A() {} int x; };@#define BEGIN(n) struct PACKED n {@BEGIN(S) char a; A b; };
struct A { __device__ A() {} int x; };@#define FIELDS char a; A b;@struct PACKED S { FIELDS };
struct A { __device__ A() {} int x; };@#define MORE A b@struct PACKED S { char a; MORE; };
namespace own { template <class T> __device__ char pow(T x, int n); } using namespace own; struct S { decltype(pow(1.f, 1)) a; };
struct S { char a; int b; } __attribute__((packed));
struct S { char a; int b; } PACKED;
struct S { char a; int b; } __attribute__((unused, packed));
struct S { float x, y, z; } SIXTEEN;
typedef struct { float x, y, z; } __align__(16) S;
typedef union { char a[3]; } ALIGN(4) S;
typedef struct T { char a; int b; } PACKED S;
enum S { one } __attribute__((packed));
template <class T> struct U { T a; char b; } __attribute__((packed)); using S = U<int>;
struct B { int a; }; struct S : B { char b; } __attribute__((aligned(32)));
struct S { char a; struct { float b; } __attribute__((aligned(16))) c; char d; };
@#define RECORD(name) struct name { char a; int b; } __attribute__((packed))@RECORD(S);
@#define WRAP(d) d __attribute__((__packed__))@WRAP(struct S { char a; int b; });
@#define WRAP(d) d __attribute__((__packed__))@typedef WRAP(struct { char a; int b; }) S;
typedef struct { char a; int b;@#ifdef _MSC_VER@} S;@#else@} __attribute__((packed)) S;@#endif
@#define STRUCT struct@STRUCT S { char a; int b; } __attribute__((packed));
@#define END } __attribute__((aligned(16)))@typedef struct { char a; END S;
@#define four __align__(4)@struct S { char a; four double b; };
@#define A4 __attribute__((aligned(4)))@struct S { char a; double b A4; };
@#define WITH(x) __attribute__((x))@typedef float S WITH(vector_size(16));
@#define GNU(x) [[gnu::x]]@struct GNU(packed) S { char a; int b; };
@#define SHARE no_unique_address@struct E {}; struct S { [[SHARE]] E e; int a; };
@#define ONE 1@#pragma pack(push, ONE)@struct S { char a; int b; };@#pragma pack(pop)
@#define LEFT L"a"@#define RIGHT "é"@struct S { char a[sizeof(LEFT RIGHT)]; };
@#define CAT(a, b) a##b@struct S { char a[sizeof(CAT(L, "é"))]; };
+@#define UNUSED [[maybe_unused]]@struct S { char a; UNUSED int b; };
+@#define MEMBERS(x) char x;@struct S { MEMBERS(a) int b; };
+@#define NAME(u, i) u##i@struct S { char NAME(a, 1); };
+struct S { char a; // \ @ char b;@ };
struct [[gnu::packed]] S { char a; int b; };
struct [[gnu::aligned(16)]] S { char a; };
struct [[using gnu: packed]] S { char a; int b; };
struct S { char a; [[gnu::aligned(8)]] int b; };
struct E {}; struct S { [[no_unique_address]] E e; int a; };
struct __align__(2) S { int a; };
struct ALIGN(4) S { double a; };
struct __attribute__((aligned(2))) S { int a; };
struct S { char a; __align__(2) int b; };
struct S { char a; int b __attribute__((aligned(2))); };
struct S { char a; int b, c __attribute__((aligned(2))); };
struct A { __device__ A() {} int x; }; struct __attribute__((packed)) S { char a; A b; };
struct A { __device__ A() {} int x; }; struct PACKED S { char a; A b; };
@#pragma pack(1)@struct S { char a; float4 b; };@#pragma pack()
_Pragma("pack(1)") struct S { char a; float4 b; }; _Pragma("pack()")
struct S { char a[sizeof(u8"é")]; };
struct S { char a[sizeof("\u00e9")]; };
struct S { char a[sizeof(L"" "é")]; };
struct S { char a[sizeof(LR"(é)")]; };
struct S { char a[u'é' - 200]; };
struct S { char a['\e']; };
@#define WIDE(x) L##x@struct S { char a[sizeof(WIDE("é"))]; };
+struct S { char a[sizeof("µs") + sizeof(L"ab") + L'\u00e9']; };)cases";

TEST_F(Oracle, LayoutsAndLiteralsAreNvccsOrStopNvrtc) {
  const std::string start =
      "#define ALIGN(n) __align__(n)\n#define SIXTEEN __attribute__((aligned(16)))\n"
      "#define PACKED __attribute__((packed))\n#define NOTHING\n";
  std::string all = start;
  Words values;
  Words sources;
  for (std::string& each : split(layout_cases, '\n')) {
    std::ranges::replace(each, '@', '\n');
    const std::string scope = concat("case", values.size());
    sources.push_back(
        concat("namespace ", scope, " { ", each.substr(each.starts_with('+') ? 1 : 0), "\n}\n"));
    all += sources.back();
    values.push_back(layouts_of(scope + "::S").front());
  }
  const Probed expected = probes_in(nvcc(probing(all, values), {"-ptx"}));

  const Words cases = split(layout_cases, '\n');
  for (std::size_t i = 0; i < cases.size(); ++i) {
    // With no warnings, nothing but Kiln's own checks can show that an attribute was passed over.
    const auto probed = nvrtc(probing(start + sources[i], {values[i]}), {"-w"});
    EXPECT_TRUE(probed || !cases[i].starts_with('+')) << cases[i];
    if (probed) {
      EXPECT_EQ(probed->at(0), expected.at(i)) << cases[i];
    }
  }
}

}  // namespace
}  // namespace kiln::test
