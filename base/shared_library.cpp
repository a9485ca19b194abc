#include "base/shared_library.hpp"

#include <elf.h>
#include <link.h>

#include <cstring>

#include <kiln/error.hpp>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/text.hpp"

namespace kiln {
namespace {

std::string find_build_id(std::span<const std::uint8_t> notes) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    Elf64_Nhdr note{};
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t start = sizeof note + padded(note.n_namesz);
    const std::size_t end = start + padded(note.n_descsz);
    if (end > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID) return to_hex(notes.subspan(start, note.n_descsz));
    notes = notes.subspan(end);
  }
  return {};
}

}  // namespace

std::string build_id_of(void* library) {
  struct Search {
    link_map* library = nullptr;
    std::string id;
  } search;
  if (::dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&search.library)) != 0)
    throw Error(ErrorCode::internal, ::dlerror());

  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
    auto& state = *static_cast<Search*>(data);
    if (object->dlpi_addr != state.library->l_addr) return 0;
    for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_NOTE || !state.id.empty()) continue;
      const auto address = object->dlpi_addr + segment.p_vaddr;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
      const auto* notes = reinterpret_cast<const std::uint8_t*>(address);
      state.id = find_build_id({notes, segment.p_memsz});
    }
    return 1;
  };
  ::dl_iterate_phdr(visit, &search);
  if (!search.id.empty()) return search.id;

  const std::string bytes = read_file(search.library->l_name, std::size_t{1} << 30U).bytes;
  return concat(bytes.size(), '-', fnv1a(bytes));
}

}  // namespace kiln
