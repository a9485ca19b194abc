// nvcc is the oracle: whatever NVRTC serves must be what nvcc itself makes of the same source.

#include "tests/integration/oracle.hpp"

namespace kiln::test {
namespace {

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
