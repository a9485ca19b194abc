#include "server/worker/pause/paging.hpp"

#include <link.h>
#include <malloc.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <span>

#include "base/descriptor.hpp"
#include "proto/values/limits.hpp"
#include "proto/worker/channel.hpp"
#include "server/worker/pause/heap.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr): the loader and the kernel give addresses as integers.
namespace kiln::server {
namespace {

using Address = std::uintptr_t;
using proto::limits::mebibyte;

constexpr Address huge_page = 2 * mebibyte;

bool has_order(int line) {
  return wait_for(line, POLLIN, Clock::now());
}

// Advice that an older kernel, or one without huge pages, refuses costs only time.
void advise(Address start, Address end, int advice) {
  start -= start % static_cast<Address>(::getpagesize());
  ::madvise(reinterpret_cast<void*>(start), end - start, advice);
}

void populate(Address start, Address end, bool writable, int line) {
  for (; start < end && !has_order(line); start += huge_page) {
    advise(start, std::min(end, start + huge_page),
           writable ? MADV_POPULATE_WRITE : MADV_POPULATE_READ);
  }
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

Address next_huge_page(Address at) {
  return (at + huge_page - 1) / huge_page * huge_page;
}

// Replaces pages that are shared with the parent by copies. Writing to a shared huge page would
// split it, and copy it a small page and a fault at a time. Nothing here may touch the heap.
void copy_huge_pages(Address start, Address end, int line) {
  const std::size_t room = end - start + huge_page;
  void* scratch = ::mmap(nullptr, room, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (scratch == MAP_FAILED) return;
  ::madvise(scratch, room, MADV_HUGEPAGE);
  auto* copy = reinterpret_cast<char*>(next_huge_page(reinterpret_cast<Address>(scratch)));
  std::size_t copied = 0;
  for (; start + copied < end && !has_order(line); copied += huge_page)
    std::memcpy(copy + copied, reinterpret_cast<const void*>(start + copied), huge_page);
  if (copied > 0)
    ::mremap(copy, copied, copied, MREMAP_MAYMOVE | MREMAP_FIXED, reinterpret_cast<void*>(start));
  ::munmap(scratch, room);
}

Address top_of_heap() {
  return reinterpret_cast<Address>(::sbrk(0));
}

}  // namespace

void refuse_outsize_pages() {
  std::uint64_t bytes = 0;
  std::ifstream("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size") >> bytes;
  if (bytes > huge_page) ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

void grow_heap() {
  constexpr int step = 16 * mebibyte;
  const Address top = top_of_heap();
  ::mallopt(M_MMAP_THRESHOLD, 2 * step);
  ::mallopt(M_TRIM_THRESHOLD, -1);
  ::mallopt(M_TOP_PAD, 32 * step);
  void* volatile block = std::malloc(step);  // NOLINT(*-no-malloc): for its effect on the heap.
  std::free(block);                          // NOLINT(*-no-malloc)
  ::mallopt(M_TOP_PAD, step);
  advise(top, top_of_heap(), MADV_HUGEPAGE);
}

void release_spare_heap() {
  const std::span<const Address> heap = heap_words();
  const Address start = next_huge_page(reinterpret_cast<Address>(heap.data() + heap.size() + 8));
  const Address end = top_of_heap() / huge_page * huge_page;
  if (start < end) advise(start, end, MADV_DONTNEED);
}

void prepare_pages(int line) {
  const std::span<const Address> heap = heap_words();
  const auto bottom = reinterpret_cast<Address>(heap.data());
  const Address start = next_huge_page(bottom);
  const Address end = next_huge_page(bottom + heap.size_bytes());
  const Address ahead = end + proto::spare_heap_bytes;
  ::dl_iterate_phdr(populate_library, &line);
  if (ahead > top_of_heap()) return populate(bottom, top_of_heap(), true, line);
  populate(bottom, start, true, line);
  copy_huge_pages(start, end, line);
  populate(end, ahead, true, line);
}

}  // namespace kiln::server
// NOLINTEND(performance-no-int-to-ptr)
