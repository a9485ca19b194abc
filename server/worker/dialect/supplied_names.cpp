#include "server/worker/dialect/supplied_names.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.hpp"
#include "proto/values/diagnostics.hpp"
#include "server/scan/expression_needs.hpp"
#include "server/scan/stand_ins.hpp"
#include "server/scan/survey.hpp"
#include "server/worker/dialect/tokens.hpp"

namespace kiln::server {
namespace {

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
    {"int", "int32_t pid_t"},
    {"long", "int64_t intptr_t intmax_t ssize_t off_t time_t"},
    {"unsigned char", "uint8_t u_char u_int8_t"},
    {"unsigned short", "uint16_t ushort u_short u_int16_t"},
    {"unsigned", "uint32_t uint u_int u_int32_t"},
    {"unsigned long", "uint64_t uintptr_t uintmax_t ulong u_long u_int64_t"},
    {"struct _IO_FILE", "FILE"},
    {"__kiln::max_align_t", "max_align_t"},
});

// libcu++ has these as `long long`, unless the dialect has the host's integers.
constexpr std::string_view long_integers = "int64_t uint64_t intptr_t uintptr_t intmax_t uintmax_t";

// The prelude's macros whose names a source may take for its own.
constexpr std::string_view constants =
    "INFINITY NAN HUGE_VAL HUGE_VALF MAXFLOAT M_* FP_* CHAR_BIT *CHAR_MIN *CHAR_MAX *SHRT_MIN "
    "*SHRT_MAX INT_MIN INT_MAX UINT_MAX *LONG_MIN *LONG_MAX RAND_MAX EXIT_SUCCESS EXIT_FAILURE "
    "CLOCKS_PER_SEC offsetof BYTE_ORDER BIG_ENDIAN LITTLE_ENDIAN PDP_ENDIAN";
constexpr std::string_view float_limits = "FLT_* DBL_*";

constexpr auto global_names = std::to_array<Provider>({
    {"cmath",
     "FP_NAN FP_INFINITE FP_ZERO FP_SUBNORMAL FP_NORMAL FP_ILOGB* fpclassify isnormal isgreater "
     "isgreaterequal isless islessequal islessgreater isunordered"},
    {"cfloat", float_limits},
    {"cstdint",
     "INT8_* INT16_* INT32_* INT64_* UINT8_* UINT16_* UINT32_* UINT64_* INTPTR_M* UINTPTR_MAX "
     "PTRDIFF_M* SIZE_MAX int_fast*_t int_least*_t uint_fast*_t uint_least*_t"},
});

constexpr std::string_view maths_functions =
    "abs acos* asin* atan* cbrt* ceil* copysign* cos* erf* exp expf exp2* expm1* fabs* fdim* "
    "floor* fma* fmin* fmod* fpclassify frexp* hypot* ilogb* isfinite isgreater* isinf isless* "
    "isnan isnormal isunordered ldexp* lerp lgamma* llr* log logb* logf log1* log2* lrint* lround* "
    "modf* nan nanf nearbyint* nextafter* pow* remainder* remquo* rint* round roundf scalb* "
    "signbit sin sinf sinh* sqrt* tan* tgamma* trunc*";

// Under nvcc these arrive through cuda_runtime.h, or through a header whose stand-in is empty.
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

std::string_view source_of(std::string_view name, std::span<const Provider> providers) {
  const auto found = std::ranges::find_if(
      providers, [&](const Provider& provider) { return matches_any(name, provider.names); });
  return found == providers.end() ? "" : found->source;
}

// As in `constexpr float M_PI =` and `typedef unsigned uint;`.
bool is_declared_at(Tokens code, std::size_t at) {
  const PlacedToken& before = code[at - 1];
  if (code[at + 1].is("=")) return !code[at + 2].is("=");
  return (before.is_word() && !before.is_among("return case else const")) &&
         code[at + 1].is_among("; , ( { [");
}

class Amendment {
 public:
  Amendment(orders::DialectT& dialect, const proto::SourceSet& sources)
      : dialect_(dialect),
        sources_(sources),
        std_is_open_(opens_std(sources)),
        had_host_integers_(dialect.host_integers) {}

  void read(const proto::Diagnostic& error) {
    const std::string& text = error.text;
    const std::vector<std::string> quoted = proto::quoted_in(text);
    const std::string name = quoted.empty() ? "" : quoted.back();
    const bool is_a_clash = text.starts_with("invalid redeclaration of type name") &&
                            !quoted.empty() && matches_any(quoted.front(), long_integers);
    if (is_a_clash && had_host_integers_) {
      dialect_.host_integers = false;
      yielded_.insert(quoted.front());
    } else if (error.file.starts_with(stand_in_folder)) {
      if (!is_a_clash) return;
      // A macro or the toolkit has included <cstdint>, after libcu++ chose its own integers.
      dialect_.host_integers = dialect_.standard_headers = true;
      supplied_.insert("int64_t");
    } else if (text.ends_with(" is not a template")) {
      supply_in_std(
          text.substr(0, text.find(' ')));  // As where a source specialises numeric_limits.
    } else if (text.starts_with("namespace \"std\" has no member") ||
               (text.starts_with("more than one instance of overloaded") &&
                matches_any(name, maths_functions))) {
      supply_in_std(name);
    } else if (text == concat("identifier \"", name, "\" is undefined") ||
               text.starts_with("the global scope has no")) {
      if (!supply_global(name) && std_is_open_) supply_in_std(name);
    }
    if (const proto::Resolution file = sources_.resolve(error.file);
        file.entry != nullptr && file.entry->contents)
      failed_[file.path][error.line] |= text.starts_with("expected an identifier");
  }

  // A source may have a type of its own with such a name, so only a name that is missing counts.
  void read_of_expression(const proto::Diagnostic& error,
                          std::span<const std::string> expressions) {
    const bool lacks_a_scope = error.text.starts_with("name followed by") ||
                               error.text.ends_with("has no member \"complex\"");
    if (lacks_a_scope || !declarations_for(proto::quoted_in(error.text)).empty())
      for_expressions_ = declarations_for(expressions);
  }

  // The compiler passes over much of a declaration that has failed, and stops after 100 errors. So
  // the files that have errors are searched for further names.
  void read_failed_files() {
    const bool lacks_names = !supplied_.empty();
    for (const auto& [path, lines] : failed_) {
      const TokenizedFile file(sources_.resolve(path).entry->contents->text());
      withdraw_constants(file, lines);
      if (lacks_names) supply_spelled(file.code);
    }
  }

  std::string finish() {
    for (const std::string_view header : headers_)
      dialect_.supplied += concat("#include <", header, ">\n");
    dialect_.supplied += declarations_ + for_expressions_;
    std::vector<std::string> notes;
    if (!for_expressions_.empty())
      notes.emplace_back(
          "Kiln declared what a kernel's name uses and the source does not include.");
    if (!supplied_.empty()) {
      notes.push_back(concat("Kiln declared ",
                             join(std::vector(supplied_.begin(), supplied_.end()), ", "),
                             ", which the source uses with no include."));
    }
    if (!yielded_.empty()) {
      notes.push_back(concat("The source declares its own ",
                             join(std::vector(yielded_.begin(), yielded_.end()), ", "),
                             ", so Kiln left out nvcc's."));
    }
    return join(notes, " ");
  }

 private:
  // For each line with an error: whether the compiler wanted a name there, and met a macro's value.
  using Lines = std::map<unsigned, bool>;

  void withdraw_constants(const TokenizedFile& file, const Lines& lines) {
    const auto withdraw = [&](const PlacedToken& name) {
      const bool is_a_float_limit = name.is_among(float_limits);
      if ((is_a_float_limit || name.is_among(constants)) && yielded_.insert(name.text()).second)
        dialect_.supplied += concat("#undef ", name.text(), "\n#define __KILN_OWN_",
                                    is_a_float_limit ? "FLOAT_LIMITS" : name.text(), '\n');
    };
    for (std::size_t at = 0; at < file.code.size(); ++at) {
      const auto line = lines.find(file.code[at].line);
      if (line != lines.end() && (is_declared_at(file.code, at) ||
                                  (line->second && Tokens(file.code)[at - 1].is_among("{ ,"))))
        withdraw(file.code[at]);
    }
    for (const Tokens directive : file.directives) {
      if (directive[0].is("define") && lines.contains(directive[1].line)) withdraw(directive[1]);
    }
  }

  void supply_spelled(Tokens code) {
    std::set<std::string> used;
    std::set<std::string> declared;
    for (std::size_t at = 0; at < code.size(); ++at) {
      if (!code[at].is_word()) continue;
      if (code[at - 3].is("std") && code[at - 1].is(":") && !code[at - 4].is(":")) {
        if (lacks_std_ && !source_of(code[at].raw, names_in_std).empty())
          supply_in_std(code[at].text());
      } else if (!code[at - 1].is_among(": .") && !source_of(code[at].raw, typedefs).empty()) {
        (is_declared_at(code, at) ? declared : used).insert(code[at].text());
      }
    }
    // With every narrower integer there, the wide ones are libcu++'s.
    const bool lacks_integers = std::ranges::any_of(
        supplied_, [](const std::string& name) { return matches_any(name, "int*_t uint*_t"); });
    for (const std::string& name : used) {
      if (!declared.contains(name) && (lacks_integers || !matches_any(name, long_integers)))
        supply_global(name);
    }
  }

  bool supply_global(const std::string& name) {
    const std::string_view type = source_of(name, typedefs);
    const std::string_view header = source_of(name, global_names);
    if (type.empty() && header.empty() && name != "cudaGraphSetConditional") return false;
    if (!supplied_.insert(name).second) return true;
    if (!type.empty()) {
      declarations_ += concat("typedef ", type, ' ', name, ";\n");
    } else if (!header.empty()) {
      headers_.insert(header);
    } else {
      // The driver itself links this one, so it needs no device runtime.
      declarations_ +=
          "extern \"C\" __device__ void cudaGraphSetConditional(unsigned long long, unsigned);\n";
    }
    if (header == "cstdint" || matches_any(name, long_integers)) dialect_.host_integers = true;
    return true;
  }

  void supply_in_std(const std::string& name) {
    const std::string_view borrowed = source_of(name, names_in_cuda_std);
    const std::string_view header = borrowed.empty() ? source_of(name, names_in_std) : borrowed;
    if (header.empty() || !supplied_.insert("std::" + name).second) return;
    headers_.insert(header);
    lacks_std_ = true;
    if (!borrowed.empty())
      declarations_ += concat("namespace std { using cuda::std::", name, "; }\n");
    if (header == "cstdint") dialect_.host_integers = true;
  }

  orders::DialectT& dialect_;
  const proto::SourceSet& sources_;
  bool std_is_open_;
  bool had_host_integers_;
  bool lacks_std_ = false;
  std::map<std::string, Lines> failed_;
  std::set<std::string> supplied_;
  std::set<std::string> yielded_;
  std::set<std::string_view> headers_;
  std::string declarations_;
  std::string for_expressions_;
};

}  // namespace

std::string amend_names(orders::DialectT& dialect, const proto::SourceSet& sources,
                        std::span<const std::string> expressions, std::string_view log) {
  Amendment amendment(dialect, sources);
  for (const proto::Diagnostic& error : proto::errors_in(log)) {
    amendment.read(error);
    if (error.file == "__nv_name_map") amendment.read_of_expression(error, expressions);
  }
  amendment.read_failed_files();
  return amendment.finish();
}

}  // namespace kiln::server
