#pragma once

/// Each compile runs in a fresh worker, which must fault in every page that it touches.
/// This makes the faults fewer, and takes some before the order comes.
namespace kiln::server {

/// Turns huge pages off for this process and its children where one is over 2 MiB. With the 64 KiB
/// pages of some Arm machines it is 512 MiB, which each heap of each worker would take at once.
void refuse_outsize_pages();

/// Makes malloc serve everything from one stretch of huge pages, and give none of it back.
void grow_heap();

/// Gives back the heap that was taken ahead, so that forks do not share its pages.
void release_spare_heap();

/// Readies a new fork's memory for a compile. Stops early once `line` can be read.
void prepare_pages(int line);

}  // namespace kiln::server
