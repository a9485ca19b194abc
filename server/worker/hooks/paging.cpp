#include "server/worker/hooks/paging.hpp"

#include <link.h>
#include <malloc.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <span>

#include "base/descriptor.hpp"
#include "proto/values/limits.hpp"
#include "server/worker/tools/nvrtc.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): the loader and the kernel give addresses as integers.
namespace kiln::server {
namespace {

using Address = std::uintptr_t;
using proto::limits::mebibyte;

// The range that NVRTC reserves when it makes or uses a precompiled header.
struct PchHeap {
  int scratch = -1;
  Address untouched = 0;  // Nothing has been mapped from here to the end.
  Address end = 0;
  bool is_used_once = false;  // As in a worker, which runs one compile.
};

// The stand-in function has no argument to carry it in.
PchHeap header_heap;  // NOLINT(*-avoid-non-const-global-variables)

// Advice that an older kernel, or one without huge pages, refuses costs only time.
void advise(Address start, Address end, int advice) {
  start -= start % static_cast<Address>(::getpagesize());
  ::madvise(reinterpret_cast<void*>(start), end - start, advice);
}

void populate(Address start, Address end, bool writable, int line) {
  constexpr Address step = 2 * mebibyte;
  for (; start < end && !wait_for(line, POLLIN, Clock::now()); start += step)
    advise(start, std::min(end, start + step), writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
}

int populate_library(dl_phdr_info* library, std::size_t /*size*/, void* line) {
  for (const Elf64_Phdr& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    const Address start = library->dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      populate(start, start + segment.p_memsz, (segment.p_flags & PF_W) != 0,
               *static_cast<int*>(line));
    }
  }
  return 0;
}

Address top_of_heap() {
  return reinterpret_cast<Address>(::sbrk(0));
}

// Makes malloc serve everything from one stretch of address space, and give none of it back.
void grow_heap() {
  constexpr int step = 16 * mebibyte;
  ::mallopt(M_MMAP_THRESHOLD, 2 * step);
  ::mallopt(M_TRIM_THRESHOLD, -1);
  ::mallopt(M_TOP_PAD, 32 * step);
  void* volatile block = std::malloc(step);  // NOLINT(*-no-malloc): for its effect on the heap.
  std::free(block);                          // NOLINT(*-no-malloc)
  ::mallopt(M_TOP_PAD, step);
}

long map(Address at, std::size_t size, int protection, int flags, int file, off_t offset) {
  PchHeap& heap = header_heap;
  // NVRTC wipes the range for its next compile, which takes a tenth of this one. Exit does it
  // later.
  if (heap.is_used_once && size == Nvrtc::header_heap_bytes && at + size == heap.end &&
      flags == (MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS)) {
    heap.untouched = heap.end;
    return static_cast<long>(at);
  }
  if ((flags & MAP_FIXED) != 0 && at < heap.end && at + size > heap.untouched) {
    const bool is_reserved = at >= heap.untouched && at + size <= heap.end;
    heap.untouched = at + size;
    // A private mapping of an empty file is zeros, as the reserved range is already. There a page
    // costs one fault in 512; in the file it costs a fault and a copy.
    if (is_reserved && file >= 0 && file == heap.scratch && (flags & MAP_SHARED) == 0)
      return static_cast<long>(at);
  }

  const long result = ::syscall(SYS_mmap, at, size, protection, flags, file, offset);
  if (result != -1 && size == Nvrtc::header_heap_bytes && protection == (PROT_READ | PROT_WRITE) &&
      flags == (MAP_PRIVATE | MAP_ANONYMOUS)) {
    heap.untouched = static_cast<Address>(result);
    heap.end = heap.untouched + size;
    advise(heap.untouched, heap.end, MADV_HUGEPAGE);
  }
  return result;
}

}  // namespace

void refuse_outsize_pages() {
  std::uint64_t bytes = 0;
  std::ifstream("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size") >> bytes;
  if (bytes > 2 * mebibyte) ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

void prepare_pages(int line) {
  header_heap.is_used_once = true;
  const Address top = top_of_heap();
  const Address bottom = top - std::min<Address>(top, ::mallinfo2().arena);
  grow_heap();
  advise(top, top_of_heap(), MADV_HUGEPAGE);
  populate(bottom, top, true, line);
  populate(top, std::min<Address>(top + 16 * mebibyte, top_of_heap()), true, line);
  ::dl_iterate_phdr(populate_library, &line);
}

void note_scratch_file(int descriptor) {
  header_heap.scratch = descriptor;
}

}  // namespace kiln::server

// What NVRTC calls in place of the C library's.
// NOLINTNEXTLINE(misc-use-internal-linkage)
void* kiln_mmap(void* at, std::size_t size, int protection, int flags, int file,
                off_t offset) __asm__("mmap") __attribute__((visibility("default")));

void* kiln_mmap(void* at, std::size_t size, int protection, int flags, int file, off_t offset) {
  return reinterpret_cast<void*>(kiln::server::map(reinterpret_cast<std::uintptr_t>(at), size,
                                                   protection, flags, file, offset));
}
// NOLINTEND(performance-no-int-to-ptr)
