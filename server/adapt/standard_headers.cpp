#include "server/adapt/standard_headers.hpp"

#include <algorithm>
#include <array>

#include "proto/diagnostics.hpp"
#include "proto/text.hpp"
#include "server/adapt/stand_ins.hpp"

namespace kiln::server {
namespace {

using proto::concat;

struct Provider {
  std::string_view source;
  std::string_view names;
};

// Supplied one by one, since a source may declare some of them itself, and as other types.
constexpr auto typedefs = std::to_array<Provider>({
    {"float", "float_t"},
    {"double", "double_t"},
    {"signed char", "int8_t"},
    {"short", "int16_t"},
    {"int", "int32_t"},
    {"long", "int64_t intptr_t intmax_t ssize_t off_t time_t"},
    {"unsigned char", "uint8_t u_char u_int8_t"},
    {"unsigned short", "uint16_t ushort u_short u_int16_t"},
    {"unsigned", "uint32_t uint u_int u_int32_t"},
    {"unsigned long", "uint64_t uintptr_t uintmax_t ulong u_long u_int64_t"},
    // From host headers, for the members of structs that device code shares.
    {"int", "pid_t cufftHandle"},
    {"float", "cufftReal"},
    {"double", "cufftDoubleReal"},
    {"float2", "cufftComplex"},
    {"double2", "cufftDoubleComplex"},
    {"struct _IO_FILE", "FILE"},
    {"struct cublasContext*", "cublasHandle_t"},
    {"struct cublasLtContext*", "cublasLtHandle_t"},
    {"struct cudnnContext*", "cudnnHandle_t"},
    {"struct cusolverDnContext*", "cusolverDnHandle_t"},
    {"struct cusparseContext*", "cusparseHandle_t"},
    {"struct ncclComm*", "ncclComm_t"},
});

constexpr auto global_names = std::to_array<Provider>({
    {"cmath",
     "INFINITY NAN HUGE_VAL HUGE_VALF MAXFLOAT M_PI* M_1_PI* M_2_PI* M_2_SQRTPI* M_E M_Ef M_LN2* "
     "M_LN10* M_LOG2E* M_LOG10E* M_SQRT2* M_SQRT1_2* FP_NAN FP_INFINITE FP_ZERO FP_SUBNORMAL "
     "FP_NORMAL FP_ILOGB* fpclassify isnormal isgreater* isless* isunordered"},
    {"cfloat", "FLT_* DBL_*"},
    {"climits",
     "CHAR_BIT CHAR_MIN CHAR_MAX SCHAR_MIN SCHAR_MAX UCHAR_MAX SHRT_MIN SHRT_MAX USHRT_MAX "
     "INT_MIN INT_MAX UINT_MAX LONG_MIN LONG_MAX ULONG_MAX LLONG_MIN LLONG_MAX ULLONG_MAX"},
    {"cstdint",
     "INT8_* INT16_* INT32_* INT64_* UINT8_* UINT16_* UINT32_* UINT64_* INTPTR_M* UINTPTR_MAX "
     "PTRDIFF_M* SIZE_MAX int_fast* int_least* uint_fast* uint_least*"},
    {"cstdlib", "offsetof RAND_MAX EXIT_SUCCESS EXIT_FAILURE CLOCKS_PER_SEC"},
});

constexpr std::string_view maths_functions =
    "abs acos* asin* atan* cbrt* ceil* copysign* cos* erf* exp expf exp2* expm1* fabs* fdim* "
    "floor* fma* fmin* fmod* fpclassify frexp* hypot* ilogb* isfinite isgreater* isinf isless* "
    "isnan isnormal isunordered ldexp* lerp lgamma* llr* log logb* logf log1* log2* lrint* "
    "lround* modf* nan nanf nearbyint* nextafter* pow* remainder* remquo* rint* round roundf "
    "scalb* signbit sin sinf sinh* sqrt* tan* tgamma* trunc*";

// Under nvcc these arrive through cuda_runtime.h, or through a host header that is now empty.
constexpr auto names_in_std = std::to_array<Provider>({
    {"cmath", maths_functions},
    {"cstdlib",
     "size_t ptrdiff_t nullptr_t max_align_t byte to_integer memcpy memset printf malloc free "
     "labs llabs clock_t"},
    {"cstdint", "int8_t int16_t int32_t int64_t intptr_t intmax_t int_fast* int_least* uint*"},
    {"limits", "numeric_limits float_round_style float_denorm_style"},
    {"type_traits",
     "is_* enable_if* conditional* remove_c* remove_reference* remove_pointer* remove_extent* "
     "remove_all_extents* remove_volatile* add_* decay* common_type* make_signed* make_unsigned* "
     "integral_constant bool_constant true_type false_type declval void_t underlying_type* "
     "conjunction* disjunction* negation* invoke_result* result_of* aligned_storage* "
     "alignment_of* extent extent_v rank rank_v type_identity*"},
    {"utility",
     "swap exchange addressof as_const pair make_pair index_sequence* integer_sequence "
     "make_index_sequence make_integer_sequence tuple_size* tuple_element*"},
    {"kiln-extremes.h", "min max"},
    {"algorithm", "clamp minmax* min_element max_element"},
    {"functional",
     "plus minus multiplies divides negate less less_equal greater greater_equal equal_to "
     "not_equal_to"},
    {"iterator",
     "begin end size data distance next prev advance iterator_traits input_iterator_tag "
     "output_iterator_tag forward_iterator_tag bidirectional_iterator_tag "
     "random_access_iterator_tag"},
    {"array", "array"},
    {"tuple", "tuple make_tuple tuple_cat tie ignore apply forward_as_tuple"},
    {"string_view", "string_view"},
});

// Functions and traits only: a type of cuda::std has another layout and symbol than the host's.
constexpr auto names_in_cuda_std = std::to_array<Provider>({
    {"cuda/std/type_traits",
     "is_swappable* is_nothrow_swappable* is_nothrow_invocable* is_nothrow_convertible* "
     "common_reference*"},
    {"cuda/std/concepts",
     "assignable_from common_with copy_constructible copyable default_initializable "
     "equality_comparable* movable move_constructible regular relation semiregular "
     "strict_weak_order swappable totally_ordered*"},
    {"cuda/std/functional", "bind_front mem_fn not_fn"},
    {"cuda/std/numeric",
     "adjacent_difference exclusive_scan inclusive_scan midpoint partial_sum reduce "
     "transform_exclusive_scan transform_inclusive_scan transform_reduce"},
    {"cuda/std/__algorithm_",
     "adjacent_find equal_range find_end find_first_of for_each_n generate_n includes is_heap* "
     "is_partitioned is_permutation is_sorted* lexicographical_compare make_heap merge mismatch "
     "next_permutation partition partition_copy pop_heap prev_permutation push_heap remove "
     "remove_copy* remove_if replace* reverse_copy rotate_copy search search_n set_difference "
     "set_intersection set_symmetric_difference set_union shift_left shift_right sort_heap "
     "swap_ranges unique unique_copy"},
});

// Thrust's host headers bring these in.
constexpr std::string_view thrust_basics =
    "tuple* get make_tuple tie pair make_pair min max swap plus minus multiplies divides modulus "
    "negate "
    "square less* greater* equal_to not_equal_to logical_* bit_* maximum minimum identity "
    "unary_function binary_function";

std::string_view source_of(std::string_view name, std::span<const Provider> providers) {
  const auto found = std::ranges::find_if(
      providers, [&](const Provider& provider) { return matches_any(name, provider.names); });
  return found == providers.end() ? "" : found->source;
}

bool add_option(Job& job, std::string_view option) {
  if (std::ranges::find(job.options, option) != job.options.end()) return false;
  job.options.emplace_back(option);
  return true;
}

// Ahead of the user's own pre-includes, which may need it.
bool pre_include(Job& job, std::string_view header) {
  if (header.empty() || !add_option(job, concat("--pre-include=", header))) return false;
  std::ranges::rotate(job.options, job.options.end() - 1);
  return true;
}

bool declare(Job& job, const std::string& declaration) {
  constexpr std::string_view macro = "--define-macro=__KILN_SUPPLIED_TYPES=";
  if (pre_include(job, "kiln-supplied-types.h")) job.options.emplace_back(macro);
  const auto list = std::ranges::find_if(
      job.options, [&](const std::string& option) { return option.starts_with(macro); });
  if (list == job.options.end() || list->find(declaration) != std::string::npos) return false;
  *list += declaration;
  return true;
}

bool add_stand_ins(Job& job) {
  add_option(job, concat("--include-path=", stand_in_folder, '/', cccl_stand_ins));
  return add_option(job, stand_ins_option);
}

template <class Test>
bool any_file(const Job& job, const Test& test) {
  return std::ranges::any_of(job.sources.entries, [&](const auto& entry) {
    return entry.second.contents && test(*entry.second.contents);
  });
}

/// A name that the compiler did not find.
struct Lack {
  std::string name;
  bool in_std = false;
  bool global = false;
};

Lack lack_in(const proto::Diagnostic& error, bool std_is_open) {
  const std::string& text = error.text;
  // As where a source specialises numeric_limits.
  if (text.ends_with(" is not a template")) return {text.substr(0, text.find(' ')), true, false};
  const std::vector<std::string> quoted = proto::quoted_in(text);
  if (quoted.empty()) return {};
  const std::string& name = quoted.back();
  if (text.starts_with("namespace \"std\" has no member")) return {name, true, false};
  if (text.starts_with("more than one instance of overloaded function"))
    return {name, matches_any(name, maths_functions), false};
  const bool undefined = text == concat("identifier \"", name, "\" is undefined") ||
                         text.starts_with("the global scope has no");
  return {name, undefined && std_is_open, undefined};
}

// Whether this added the name to `job`.
bool supply(Job& job, const Lack& lack) {
  if (lack.global) {
    if (const std::string_view type = source_of(lack.name, typedefs); !type.empty())
      return declare(job, concat("typedef ", type, ' ', lack.name, ';'));
    // The driver itself links this one, so it needs no device runtime.
    if (lack.name == "cudaGraphSetConditional")
      return declare(
          job,
          "extern \"C\" __device__ void cudaGraphSetConditional(unsigned long long,unsigned);");
    if (pre_include(job, source_of(lack.name, global_names))) return true;
  }
  return lack.in_std && source_of(lack.name, names_in_cuda_std).empty() &&
         pre_include(job, source_of(lack.name, names_in_std));
}

bool has_a_stand_in(const std::string& header) {
  return stand_in_for(header) || stand_in_for(concat(cccl_stand_ins, '/', header));
}

bool includes_a_stand_in(const proto::Contents& file) {
  return std::ranges::any_of(file.includes(),
                             [](const auto& include) { return has_a_stand_in(include.name); });
}

}  // namespace

bool opens_std(const Job& job) {
  return any_file(job, [](const proto::Contents& file) {
    return file.text().find("using namespace std") != std::string::npos;
  });
}

std::optional<Adapted> supply_standard_headers(const Job& job, std::string_view log) {
  Adapted adapted{.job = job, .note = {}};
  const bool std_is_open = opens_std(job);
  std::vector<std::string> names;
  bool lacks_a_stand_in = false;
  bool fails_in_toolkit = false;
  for (const proto::Diagnostic& error : proto::errors_in(log)) {
    fails_in_toolkit = fails_in_toolkit || error.file.starts_with('/') || is_in_cccl(error.file);
    if (error.is_missing_header()) {
      const std::vector<std::string> quoted = proto::quoted_in(error.text);
      lacks_a_stand_in = !quoted.empty() && has_a_stand_in(quoted.front());
    } else if (const Lack lack = lack_in(error, std_is_open); supply(adapted.job, lack)) {
      names.push_back(concat(lack.global ? "" : "std::", lack.name));
    }
  }

  const bool needs_headers =
      lacks_a_stand_in || (fails_in_toolkit && any_file(job, includes_a_stand_in));
  if (names.empty() && !needs_headers) return std::nullopt;
  if (add_stand_ins(adapted.job)) {
    adapted.note = "Kiln supplied its own standard headers, and left out host-only ones.";
  }
  if (!names.empty()) {
    adapted.note += concat(adapted.note.empty() ? "" : " ", "Kiln declared ",
                           proto::join(names, ", "), ", which nvcc provides with no include.");
  }
  return adapted.note.empty() ? std::nullopt : std::optional(std::move(adapted));
}

std::optional<Adapted> borrow_from_cuda_std(const Job& job, std::string_view log) {
  Adapted adapted{.job = job, .note = {}};
  const bool std_is_open = opens_std(job);
  std::vector<std::string> names;
  for (const proto::Diagnostic& error : proto::errors_in(log)) {
    if (error.text.starts_with("namespace \"thrust\" has no member") &&
        matches_any(proto::quoted_in(error.text).back(), thrust_basics) &&
        pre_include(adapted.job, "thrust/swap.h")) {
      names.emplace_back("Thrust's tuples and function objects");
    }
    const Lack lack = lack_in(error, std_is_open);
    const std::string_view header = lack.in_std ? source_of(lack.name, names_in_cuda_std) : "";
    if (header.empty() ||
        !declare(adapted.job, concat("namespace std{using cuda::std::", lack.name, ";}"))) {
      continue;
    }
    pre_include(adapted.job, header);
    names.push_back("std::" + lack.name);
  }
  if (names.empty()) return std::nullopt;
  add_stand_ins(adapted.job);
  adapted.note = concat("Kiln took ", proto::join(names, ", "), " from CCCL.");
  return adapted;
}

}  // namespace kiln::server
