#pragma once

#include <cstdint>
#include <span>

namespace kiln::server {

/// All that malloc has taken with brk(2), up to the end of its last block in use. In a worker, that
/// is all of NVRTC's state but its static data. Empty if malloc has a heap elsewhere too.
std::span<std::uintptr_t> heap_words();

/// Whether `bytes` at `address` lie in `heap`.
bool lies_in(std::span<const std::uintptr_t> heap, std::uintptr_t address, std::size_t bytes);

}  // namespace kiln::server
