#pragma once

#include <span>
#include <string>
#include <vector>

#include <kiln/facts.hpp>

#include "proto/source/source_set.hpp"

namespace kiln::server {

/// Each kernel that the text declares: its bare name, its parameters' names and, `with_types`,
/// their types. A type is given where it is spelled in keywords and standard names that neither the
/// files nor the `options` define. There are no types at all if a macro may make kernels.
std::vector<KernelInfo> declared_parameters(const proto::SourceEntries& files,
                                            std::span<const std::string> options, bool with_types);

/// Whether a kernel's symbol lacks its types.
bool has_c_linkage(const KernelInfo& kernel);

/// Fills in each kernel's parameter types and names, as far as they are certain.
///
/// A C++ kernel's symbol has its types. Names, and the types of an `extern "C"` kernel, are only in
/// the text. That is believed where all the kernel's `declared` forms agree, and a type has the
/// size that the compiler gave.
void describe_parameters(std::span<KernelInfo> kernels, std::span<const KernelInfo> declared);

}  // namespace kiln::server
