#pragma once

#include <cstddef>

namespace kiln::test {

/// How often this thread has called operator new, in any library.
std::size_t allocations();

}  // namespace kiln::test
