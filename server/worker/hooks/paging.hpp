#pragma once

/// Each compile runs in a fresh worker, which must fault in every page that it touches.
/// This makes the faults fewer, and takes some before the order comes.
namespace kiln::server {

/// Turns huge pages off for this process and its children where one is over 2 MiB. With the 64 KiB
/// pages of some Arm machines it is 512 MiB, which each heap of each worker would take at once.
void refuse_outsize_pages();

/// Readies this worker's memory for a compile. Stops early once `line` can be read.
void prepare_pages(int line);

/// `descriptor` is the empty file from which NVRTC will map its heap, 64 KiB at a time.
void note_scratch_file(int descriptor);

}  // namespace kiln::server
