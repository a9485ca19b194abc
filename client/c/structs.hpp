#pragma once

#include <algorithm>
#include <cstring>
#include <span>
#include <type_traits>

#include "client/c/errors.hpp"

/// The C header's structs as C++ values, and back.
namespace kiln::c {

template <class T>
std::span<T> array_of(T* items, std::size_t count, std::string_view name) {
  return {count == 0 ? items : required(items, name), count};
}

/// The `size` of a caller's struct, which must end where a field can.
std::size_t size_of(const void* given, std::string_view name);

/// Fills as much of `result` as the caller has.
template <class Struct>
void fill(Struct* result, Struct value, std::string_view name) {
  static_assert(std::has_unique_object_representations_v<Struct>, "Padding cannot become a field");
  value.size = size_of(result, name);
  std::memset(result, 0, value.size);
  std::memcpy(result, &value, std::min(value.size, sizeof value));
}

std::vector<std::string> strings_of(const kiln_strings& strings, std::string_view name);
ClientOptions options_of(const kiln_client_options* given);
Request request_of(const kiln_request* given);
LaunchConfig config_of(const kiln_launch_config* given);
kiln_kernel_info info_of(const KernelInfo& kernel);

}  // namespace kiln::c
