#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/source/source_set.hpp"

/// What the daemon sees in a request's text before any compile. Each takes one pass over the text
/// and builds nothing from it, so it needs no worker's limits.
namespace kiln::server {

/// Whether a conditional in `text` tests `__CUDACC_RTC__`.
bool knows_nvrtc(std::string_view text);

/// The include folders that hold one of `files` that knows NVRTC, other than the source's own.
std::vector<std::string> folders_that_know_nvrtc(const proto::SourceSet& sources,
                                                 std::span<const std::string> files);

/// Whether a file, outside a copy of CCCL, spells an include of a standard header.
bool includes_a_standard_header(const proto::SourceSet& sources);

/// The same for a header of CCCL, or of cooperative groups, which include those.
bool includes_cccl(const proto::SourceSet& sources);

/// "@0/k.cu:9 launches a kernel", if the main file has host code that no conditional leaves out.
std::string plain_host_code(const proto::SourceSet& sources);

/// "@0/k.cu:9 has the byte 0xFF…", if the main file does. NVRTC would silently read no further.
std::string false_end_of_main(const proto::SourceSet& sources);

/// Whether a device function in the main file launches a kernel, before any host code.
bool plainly_launches_from_device(const proto::SourceSet& sources);

/// Whether any of these spells `__TIME__` or its like, so that no two compiles are equal.
bool spells_the_clock(const proto::SourceSet& sources, std::span<const std::string> options,
                      std::span<const std::string> names);

/// Whether a file spells `using namespace std`.
bool opens_std(const proto::SourceSet& sources);

}  // namespace kiln::server
