#include "server/worker/pause/paging.hpp"

#include <link.h>
#include <malloc.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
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

// Where the huge pages that are in use start and end.
std::pair<Address, Address> used_huge_pages() {
  const std::span<const Address> heap = heap_words();
  constexpr std::size_t header_of_the_rest = 64;
  const auto bottom = reinterpret_cast<Address>(heap.data());
  return {next_huge_page(bottom), next_huge_page(bottom + heap.size_bytes() + header_of_the_rest)};
}

Address top_of_heap() {
  return reinterpret_cast<Address>(::sbrk(0));
}

long fork_with(long flags) {
  const Address unused = used_huge_pages().second;
  const Address end = std::max(unused, top_of_heap() / huge_page * huge_page);
  advise(unused, end, MADV_WIPEONFORK);
  const long pid = ::syscall(SYS_clone, flags, 0, 0, 0, 0);
  advise(unused, end, MADV_KEEPONFORK);
  return pid;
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

long fork_sibling() {
  return fork_with(CLONE_PARENT | SIGCHLD);
}

long fork_child() {
  return fork_with(SIGCHLD);
}

// Nothing between the copy and the move may touch the heap.
void copy_heap(HeapPart part) {
  auto [start, end] = used_huge_pages();
  const Address middle = next_huge_page((start / 2) + (end / 2));
  if (part == HeapPart::lower_half) end = middle;
  if (part == HeapPart::upper_half) start = middle;
  if (end <= start || end > top_of_heap()) return;
  const std::size_t bytes = end - start;
  void* scratch = ::mmap(nullptr, bytes + huge_page, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (scratch == MAP_FAILED) return;
  ::madvise(scratch, bytes + huge_page, MADV_HUGEPAGE);
  auto* copy = reinterpret_cast<void*>(next_huge_page(reinterpret_cast<Address>(scratch)));
  std::memcpy(copy, reinterpret_cast<const void*>(start), bytes);
  ::mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, reinterpret_cast<void*>(start));
  ::munmap(scratch, bytes + huge_page);
}

void prepare_pages(int line) {
  copy_heap(HeapPart::all);
  const auto [start, end] = used_huge_pages();
  populate(reinterpret_cast<Address>(heap_words().data()), start, true, line);
  ::dl_iterate_phdr(populate_library, &line);
  populate(end, std::min(end + proto::spare_heap_bytes(end - start), top_of_heap()), true, line);
}

}  // namespace kiln::server
// NOLINTEND(performance-no-int-to-ptr)
