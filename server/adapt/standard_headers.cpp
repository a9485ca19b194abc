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
    {"signed char", "int8_t"},
    {"short", "int16_t"},
    {"int", "int32_t"},
    {"long", "int64_t intptr_t intmax_t ssize_t off_t"},
    {"unsigned char", "uint8_t u_char u_int8_t"},
    {"unsigned short", "uint16_t ushort u_short u_int16_t"},
    {"unsigned", "uint32_t uint u_int u_int32_t"},
    {"unsigned long", "uint64_t uintptr_t uintmax_t ulong u_long u_int64_t"},
});

constexpr auto global_names = std::to_array<Provider>({
    {"cmath",
     "INFINITY NAN HUGE_VAL HUGE_VALF M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI M_E "
     "M_LN2 M_LN10 M_LOG2E M_LOG10E M_SQRT2 M_SQRT1_2"},
    {"cfloat", "FLT_MAX FLT_MIN FLT_EPSILON DBL_MAX DBL_MIN DBL_EPSILON"},
    {"climits",
     "CHAR_BIT UCHAR_MAX SHRT_MIN SHRT_MAX USHRT_MAX INT_MIN INT_MAX UINT_MAX LONG_MIN "
     "LONG_MAX ULONG_MAX LLONG_MIN LLONG_MAX ULLONG_MAX"},
    {"cstdint",
     "INT8_M* INT16_M* INT32_M* INT64_M* UINT8_MAX UINT16_MAX UINT32_MAX UINT64_MAX "
     "INT64_C UINT64_C SIZE_MAX"},
    {"cstdlib", "offsetof RAND_MAX"},
});

constexpr std::string_view maths_functions =
    "abs acos* asin* atan* cbrt* ceil* copysign* cos* erf* exp expf exp2* expm1* fabs* fdim* "
    "floor* fma* fmin* fmod* frexp* hypot* isfinite isinf isnan ldexp* lgamma* llr* log logf log1* "
    "log2* lrint* lround* modf* nearbyint* nextafter* pow* remainder* rint* round* signbit sin* "
    "sqrt* tan* tgamma* trunc*";

// Under nvcc these arrive through cuda_runtime.h, or through a host header that is now empty.
constexpr auto names_in_std = std::to_array<Provider>({
    {"cmath", maths_functions},
    {"cstdlib", "size_t ptrdiff_t nullptr_t byte memcpy memset printf malloc free"},
    {"cstdint", "int8_t int16_t int32_t int64_t intptr_t uint*"},
    {"limits", "numeric_limits"},
    {"type_traits",
     "is_* enable_if* conditional* remove_* add_* decay* common_type* make_signed* "
     "make_unsigned* integral_constant bool_constant true_type false_type declval "
     "void_t underlying_type*"},
    {"utility",
     "min max clamp swap exchange pair make_pair index_sequence* integer_sequence "
     "make_index_sequence make_integer_sequence"},
    {"tuple", "array tuple* make_tuple tie"},
});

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

bool add_typedef(Job& job, std::string_view type, std::string_view name) {
  constexpr std::string_view macro = "--define-macro=__KILN_SUPPLIED_TYPES=";
  if (pre_include(job, "kiln-supplied-types.h")) job.options.emplace_back(macro);
  const auto list = std::ranges::find_if(
      job.options, [&](const std::string& option) { return option.starts_with(macro); });
  const std::string declaration = concat("typedef ", type, ' ', name, ';');
  if (list == job.options.end() || list->find(declaration) != std::string::npos) return false;
  *list += declaration;
  return true;
}

// The name that `error` complains of, if this added it to `job`.
std::string supply_name(Job& job, const proto::Diagnostic& error) {
  const std::vector<std::string> quoted = proto::quoted_in(error.text);
  if (quoted.empty()) return {};
  const std::string& name = quoted.back();
  if (error.text.starts_with("namespace \"std\" has no member"))
    return pre_include(job, source_of(name, names_in_std)) ? "std::" + name : "";
  if (error.text.starts_with("more than one instance of overloaded function"))
    return matches_any(name, maths_functions) && pre_include(job, "cmath") ? name : "";
  if (error.text != concat("identifier \"", name, "\" is undefined") &&
      !error.text.starts_with("the global scope has no"))
    return {};
  const std::string_view type = source_of(name, typedefs);
  const bool added =
      type.empty() ? pre_include(job, source_of(name, global_names)) : add_typedef(job, type, name);
  return added ? name : "";
}

bool includes_a_stand_in(const proto::SourceSet& sources) {
  return std::ranges::any_of(sources.entries, [](const auto& entry) {
    return entry.second.contents &&
           std::ranges::any_of(entry.second.contents->includes(), [](const auto& include) {
             return stand_in_for(include.name).has_value();
           });
  });
}

}  // namespace

std::optional<Adapted> supply_standard_headers(const Job& job, std::string_view log) {
  Adapted adapted{.job = job, .note = {}};
  std::vector<std::string> names;
  bool lacks_a_stand_in = false;
  bool fails_in_toolkit = false;
  for (const proto::Diagnostic& error : proto::errors_in(log)) {
    fails_in_toolkit = fails_in_toolkit || error.file.starts_with('/');
    if (error.is_missing_header()) {
      const std::vector<std::string> quoted = proto::quoted_in(error.text);
      lacks_a_stand_in = !quoted.empty() && stand_in_for(quoted.front());
    } else if (std::string name = supply_name(adapted.job, error); !name.empty()) {
      names.push_back(std::move(name));
    }
  }

  const bool needs_headers =
      lacks_a_stand_in || (fails_in_toolkit && includes_a_stand_in(job.sources));
  if (names.empty() && !needs_headers) return std::nullopt;
  if (add_option(adapted.job, stand_ins_option)) {
    adapted.note = "Kiln supplied its own standard headers, and left out host-only ones.";
  }
  if (!names.empty()) {
    adapted.note += concat(adapted.note.empty() ? "" : " ", "Kiln declared ",
                           proto::join(names, ", "), ", which nvcc provides with no include.");
  }
  return adapted.note.empty() ? std::nullopt : std::optional(std::move(adapted));
}

}  // namespace kiln::server
