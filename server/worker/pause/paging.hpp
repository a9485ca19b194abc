#pragma once

#include <cstdint>

/// Each compile runs in a fresh worker, which must fault in every page that it touches.
/// This makes the faults fewer, and takes some before the order comes.
namespace kiln::server {

/// Turns huge pages off for this process and its children where one is over 2 MiB. With the 64 KiB
/// pages of some Arm machines it is 512 MiB, which each heap of each worker would take at once.
void refuse_outsize_pages();

/// Makes malloc serve everything from one stretch of huge pages, and give none of it back.
void grow_heap();

/// Makes a copy of this process whose parent is this one's. Gives 0 in the copy, which does not get
/// the heap that was taken ahead.
long fork_sibling();

/// The same for a child of this process.
long fork_child();

enum class HeapPart : std::uint8_t { lower_half, upper_half, all };

/// Ends the sharing of the heap with another process. Writing to a shared huge page would split it,
/// and copy it a small page and a fault at a time. A parent and its only fork can each copy half.
void copy_heap(HeapPart part);

/// Readies a new fork's memory for a compile. It does less once `line` can be read.
void prepare_pages(int line);

}  // namespace kiln::server
