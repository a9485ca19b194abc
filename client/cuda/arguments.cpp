#include "client/cuda/arguments.hpp"

#include <algorithm>

#include "client/cuda/launch_plan.hpp"

namespace kiln::client::cuda {
namespace {

// From a type as KernelInfo spells it.
ValueKind kind_spelled(std::string_view type) {
  static constexpr auto integers = std::to_array<std::string_view>(
      {"bool", "char", "signed char", "short", "int", "long", "long long", "__int128", "wchar_t",
       "char8_t", "char16_t", "char32_t"});
  for (const std::string_view qualifier : {" restrict", " volatile", " const"}) {
    if (type.ends_with(qualifier)) type.remove_suffix(qualifier.size());
  }
  if (type == "float" || type == "double" || type == "__half") return ValueKind::floating;
  if (type == "__nv_bfloat16") return ValueKind::bfloat16;
  const bool points_to_rows_or_code = type.find("(*)") != std::string_view::npos &&
                                      (type.ends_with(']') || type.ends_with(')')) &&
                                      !type.starts_with("decltype");
  return type.ends_with('*') || points_to_rows_or_code || type.starts_with("unsigned ") ||
                 std::ranges::find(integers, type) != integers.end()
             ? ValueKind::integer
             : ValueKind::other;
}

}  // namespace

std::vector<detail::Argument> parameters_of(const KernelInfo& kernel) {
  std::vector<detail::Argument> parameters;
  parameters.reserve(kernel.parameter_sizes.size());
  for (const std::uint32_t size : kernel.parameter_sizes) {
    const std::size_t i = parameters.size();
    ValueKind kind =
        i < kernel.parameter_kinds.size() ? kernel.parameter_kinds[i] : ValueKind::other;
    if (kind == ValueKind::other && i < kernel.parameter_types.size())
      kind = kind_spelled(kernel.parameter_types[i]);
    parameters.push_back({size, kind});
  }
  return parameters;
}

const char* words_for(ValueKind kind) {
  if (kind == ValueKind::integer) return "an integer or a pointer";
  return kind == ValueKind::floating ? "floating point" : "a bfloat16";
}

void check_arguments(const KernelInfo& kernel, std::span<const detail::Argument> parameters,
                     std::span<const detail::Argument> arguments) {
  constexpr const char* advice =
      ". Arguments are not converted, so cast it to the parameter's type.";
  if (arguments.size() != parameters.size()) {
    refuse_launch(kernel, "it takes ", parameters.size(), " arguments, but was given ",
                  arguments.size(), ".");
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].size != parameters[i].size) {
      refuse_launch(kernel, "argument ", i + 1, " has ", arguments[i].size,
                    " bytes, but its parameter has ", parameters[i].size, advice);
    }
    if (kinds_clash(arguments[i].kind, parameters[i].kind)) {
      const bool is_spelled = i < kernel.parameter_types.size() &&
                              kind_spelled(kernel.parameter_types[i]) != ValueKind::other;
      refuse_launch(kernel, "argument ", i + 1, " is ", words_for(arguments[i].kind),
                    ", but its parameter's type is ",
                    is_spelled ? kernel.parameter_types[i] : words_for(parameters[i].kind), advice);
    }
  }
}

}  // namespace kiln::client::cuda
