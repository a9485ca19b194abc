#pragma once

#include <span>
#include <string>

#include <kiln/facts.hpp>

#include "proto/source/source_set.hpp"

namespace kiln::server {

/// Fills in each kernel's parameter types and names, as far as they are certain.
///
/// A C++ kernel's symbol has its types. Names, and the types of an `extern "C"` kernel, are only in
/// the text. That is believed where all the kernel's declarations agree, and a type is spelled in
/// keywords and standard names that neither the files nor the `options` define, and has the size
/// that the compiler gave.
void describe_parameters(std::span<KernelInfo> kernels, const proto::SourceEntries& files,
                         std::span<const std::string> options);

}  // namespace kiln::server
