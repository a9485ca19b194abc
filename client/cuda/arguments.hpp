#pragma once

#include <span>
#include <vector>

#include <kiln/kernel.hpp>

namespace kiln::client::cuda {

/// The size and the kind of each of a kernel's parameters.
std::vector<detail::Argument> parameters_of(const KernelInfo& kernel);

/// Whether the bytes of one kind would be misread as the other.
constexpr bool kinds_clash(ValueKind one, ValueKind other) {
  return one != other && one != ValueKind::other && other != ValueKind::other &&
         one <= ValueKind::bfloat16 && other <= ValueKind::bfloat16;
}

/// For messages: "floating point".
const char* words_for(ValueKind kind);

/// Throws Error unless `arguments` suit the kernel's `parameters`.
void check_arguments(const KernelInfo& kernel, std::span<const detail::Argument> parameters,
                     std::span<const detail::Argument> arguments);

}  // namespace kiln::client::cuda
