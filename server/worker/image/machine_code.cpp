// NVIDIA documents neither the instructions nor the call graph. The tests of linking hold these
// rules to what NVRTC makes for every target.

#include "server/worker/image/machine_code.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>
#include <vector>

#include "server/worker/image/elf.hpp"

namespace kiln::server {
namespace {

enum Deed : std::uint8_t {
  reads_high_half = 1,  // Of the address of the grid's barrier.
  reads_low_half = 2,
  is_atomic = 4,
  traps = 8,
};

// Where the driver puts that address in constant bank 0. 0 if it is not known.
std::uint64_t place_of_barrier(int capability) {
  switch (capability / 10) {
    case 7:
    case 8: return 0x8c;
    case 9: return 0x44;
    case 10:
    case 11:
    case 12: return 0x254;
    default: return 0;
  }
}

// Takes the first 64 of an instruction's 128 bits.
unsigned deeds_of(std::uint64_t instruction, std::uint64_t barrier) {
  constexpr auto atomics =
      std::to_array<std::uint64_t>({0x38a, 0x3a8, 0x98a, 0x98e, 0x9a3, 0x9a6, 0x9a8});
  constexpr std::uint64_t trap = 0x95c;
  constexpr std::uint64_t uniform_load = 0x7ac;  // LDCU, whose offset starts one bit lower.
  const std::uint64_t opcode = instruction & 0xfffU;
  if (opcode == trap) return traps;
  if (std::ranges::count(atomics, opcode) > 0) return is_atomic;

  const std::uint64_t form = opcode >> 9U;
  const bool reads_bank_0 = (form == 3 || form == 5) && ((instruction >> 54U) & 0x1fU) == 0;
  if (!reads_bank_0) return 0;
  const std::uint64_t offset =
      opcode == uniform_load ? (instruction >> 37U) & 0x1ffffU : (instruction >> 38U) & 0xffffU;
  if (offset == barrier) return reads_high_half;
  return offset == barrier + 4 ? reads_low_half : 0;
}

// What each function calls, by the indices of symbols. Index 0 stands for the target of every
// indirect call.
std::multimap<std::size_t, std::size_t> calls_in(const elf::File& file) {
  enum List : std::int8_t { direct = -1, address_is_taken = -2, indirect = -3 };
  std::multimap<std::size_t, std::size_t> calls;
  const elf::Section* graph = file.find(".nv.callgraph");
  std::int32_t list = 0;
  for (std::size_t at = 0; graph != nullptr && at < graph->sh_size; at += 8) {
    const auto function = elf::load<std::uint32_t>(file.contents(*graph), at);
    const auto other = elf::load<std::int32_t>(file.contents(*graph), at + 4);
    if (function == 0) {
      list = other;
    } else if (list == direct) {
      calls.emplace(function, other);
    } else if (list == address_is_taken) {
      calls.emplace(0, function);
    } else if (list == indirect) {
      calls.emplace(function, 0);
    }
  }
  return calls;
}

}  // namespace

int capability_of(std::string_view cubin) {
  const auto header = elf::load<Elf64_Ehdr>(cubin);
  return static_cast<int>((header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8U : 0U)) &
                          0xffU);
}

int cuda_version_of(std::string_view cubin) {
  constexpr std::uint8_t version_attribute = 0x37;  // EIATTR_CUDA_API_VERSION: 130 for 13.0.
  const elf::File file(cubin);
  int newest = 0;
  const auto note = [&](std::uint8_t attribute, std::string_view payload) {
    if (attribute == version_attribute)
      newest = std::max<int>(newest, elf::load<std::uint16_t>(payload));
  };
  for (const elf::Section& section : file.sections()) {
    if (section.name.starts_with(".nv.info."))
      elf::for_each_attribute<std::uint8_t>(file.contents(section), note);
  }
  return newest / 10 * 1000 + newest % 10 * 10;
}

bool can_read_machine_code(int capability) {
  return place_of_barrier(capability) != 0;
}

std::set<std::string> functions_that_sync_the_grid(std::string_view cubin) {
  const elf::File file(cubin);
  const std::uint64_t barrier = place_of_barrier(capability_of(cubin));
  std::vector<unsigned> deeds(file.symbols().size());
  for (std::size_t index = 0; index < deeds.size(); ++index) {
    const elf::Symbol& symbol = file.symbols()[index];
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const std::string_view code = file.contents(file.section(symbol.st_shndx));
    for (std::size_t at = 0; at < code.size(); at += 16)
      deeds[index] |= deeds_of(elf::load<std::uint64_t>(code, at), barrier);
  }

  const std::multimap<std::size_t, std::size_t> calls = calls_in(file);
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (const auto& [caller, callee] : calls) {
      if (std::max(caller, callee) >= deeds.size()) elf::malformed("a call has no function");
      has_grown = has_grown || (deeds[callee] & ~deeds[caller]) != 0;
      deeds[caller] |= deeds[callee];
    }
  }

  unsigned needed = reads_high_half | reads_low_half | is_atomic;
  if (file.find(".debug_info") != nullptr) needed |= traps;
  std::set<std::string> syncing;
  for (std::size_t index = 0; index < deeds.size(); ++index) {
    if ((deeds[index] & needed) == needed) syncing.emplace(file.symbols()[index].name);
  }
  return syncing;
}

}  // namespace kiln::server
