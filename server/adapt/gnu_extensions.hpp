#pragma once

#include "server/adapt/adapt.hpp"

namespace kiln::server {

/// nvcc takes GCC's extensions, and NVRTC does not. If `log` points at designated initialisers,
/// compound literals or `const float`s made from others, this is the job with standard C++ for
/// them.
std::optional<Adapted> replace_gnu_extensions(const Job& job, std::string_view log);

}  // namespace kiln::server
