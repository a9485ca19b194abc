// NVIDIA does not document what it adds to ELF. Each rule here is what the driver reports for the
// same cubin, and tests/integration/facts_cases.hpp holds it to that.

#include "server/worker/image/cubin.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "server/worker/image/elf.hpp"

namespace kiln::server {
namespace {

using elf::load;
using elf::malformed;
using elf::Section;
using elf::Symbol;

constexpr unsigned char kernel_flag = 0x10;  // In a symbol's st_other.
constexpr int unlinked_object = STT_LOPROC;  // What a relocatable cubin has for STT_OBJECT.

std::uint32_t narrow(std::uint64_t value) {
  if (value > std::numeric_limits<std::uint32_t>::max()) malformed("a size is out of range");
  return static_cast<std::uint32_t>(value);
}

// The EIATTR_* names are those that `cuobjdump -elf` prints.
enum class Attribute : std::uint8_t {
  max_threads = 0x05,       // EIATTR_MAX_THREADS: x, y, z.
  block = 0x10,             // EIATTR_REQNTID: x, y, z.
  stack_size = 0x12,        // EIATTR_MIN_STACK_SIZE: symbol index, bytes with all callees.
  parameter = 0x17,         // EIATTR_KPARAM_INFO: a ParameterRecord.
  registers = 0x2f,         // EIATTR_REGCOUNT: symbol index, count.
  cluster = 0x3d,           // EIATTR_CTA_PER_CLUSTER: x, y, z.
  large_parameter = 0x45,   // EIATTR_KPARAM_INFO_V2: a ParameterRecord.
  grid_in_clusters = 0x5b,  // EIATTR_BLOCKS_ARE_CLUSTERS: nothing.
};

struct ParameterRecord {
  std::uint32_t unused;
  std::uint16_t ordinal;
  std::uint16_t offset;
  std::uint32_t size_and_flags;  // The size is the top 14 bits, or in V2 the bottom 16.
};

Dim3 load_extent(std::string_view payload) {
  return {load<std::uint32_t>(payload, 0), load<std::uint32_t>(payload, 4),
          load<std::uint32_t>(payload, 8)};
}

struct Resources {
  std::optional<std::uint32_t> registers;
  std::uint32_t stack_bytes = 0;
};

// What the module-wide `.nv.info` says of each function, by symbol index.
std::unordered_map<std::size_t, Resources> read_resources(const elf::File& file) {
  // The stack of a recursive call graph under -G, for which the driver reports 0.
  constexpr std::uint32_t unbounded = 0xffffffff;

  std::unordered_map<std::size_t, Resources> all;
  const Section* info = file.find(".nv.info");
  if (info == nullptr) return all;
  elf::for_each_attribute<Attribute>(
      file.contents(*info), [&](Attribute attribute, std::string_view payload) {
        const auto function = [&]() -> Resources& { return all[load<std::uint32_t>(payload)]; };
        const auto value = [&] { return load<std::uint32_t>(payload, 4); };
        if (attribute == Attribute::registers) function().registers = value();
        if (attribute == Attribute::stack_size && value() != unbounded) {
          function().stack_bytes = value();
        }
      });
  return all;
}

// From sm_90, linking puts the system's own shared memory at the start of each kernel's section.
// From 12.8 on, such a file has `.nv.reservedSmem.*` symbols, but only some state the size. Before
// that, only its architecture tells, which version 7 of the format has in the low byte of its
// flags.
std::uint64_t reserved_shared_bytes(const elf::File& file) {
  constexpr std::uint64_t unless_stated = 1024;

  if (!file.linked()) return 0;
  const Elf64_Ehdr& header = file.header();
  const bool is_old_hopper = header.e_ident[EI_ABIVERSION] == 7 && (header.e_flags & 0xffU) >= 90;
  std::uint64_t reserved = is_old_hopper ? unless_stated : 0;
  for (const Symbol& symbol : file.symbols()) {
    if (symbol.name == ".nv.reservedSmem.cap") return symbol.st_value;
    if (symbol.name.starts_with(".nv.reservedSmem.")) reserved = unless_stated;
  }
  return reserved;
}

void read_launch_attributes(std::string_view records, KernelInfo& kernel) {
  std::vector<std::pair<std::size_t, std::uint32_t>> parameters;  // Ordinal and size.
  elf::for_each_attribute<Attribute>(records, [&](Attribute attribute, std::string_view payload) {
    if (attribute == Attribute::max_threads) {
      kernel.max_threads = narrow(load_extent(payload).count());
    } else if (attribute == Attribute::block) {
      kernel.block = load_extent(payload);
    } else if (attribute == Attribute::grid_in_clusters) {
      kernel.grid_in_clusters = true;
    } else if (attribute == Attribute::cluster) {
      kernel.cluster = load_extent(payload);
    } else if (attribute == Attribute::parameter) {
      const auto record = load<ParameterRecord>(payload);
      parameters.emplace_back(record.ordinal, record.size_and_flags >> 18);
    } else if (attribute == Attribute::large_parameter) {
      const auto record = load<ParameterRecord>(payload);
      parameters.emplace_back(record.ordinal, record.size_and_flags & 0xffff);
    }
  });

  std::ranges::sort(parameters);
  for (const auto& [ordinal, size] : parameters) {
    if (ordinal != kernel.parameter_sizes.size()) {
      malformed("the parameters of " + kernel.symbol + " are not numbered in sequence");
    }
    kernel.parameter_sizes.push_back(size);
  }
}

KernelInfo read_kernel(const elf::File& file, std::string_view symbol, const Resources& resources,
                       std::uint64_t reserved_shared) {
  KernelInfo kernel;
  kernel.symbol = symbol;
  if (!resources.registers) malformed("it has no register count for " + kernel.symbol);
  kernel.registers = *resources.registers;
  kernel.local_bytes = resources.stack_bytes;
  if (const Section* shared = file.find(".nv.shared." + kernel.symbol)) {
    kernel.static_shared_bytes =
        narrow(shared->sh_size - std::min(shared->sh_size, reserved_shared));
  }
  read_launch_attributes(file.contents(file.require(".nv.info." + kernel.symbol)), kernel);
  return kernel;
}

// Bank 3 holds `__constant__` variables. The other banks hold parameters and the compiler's tables.
bool holds_variables(const Section& section) {
  return section.name == ".nv.global" || section.name == ".nv.global.init" ||
         section.name == ".nv.constant3";
}

}  // namespace

Inventory read_cubin(std::string_view cubin) {
  const elf::File file(cubin);
  auto resources = read_resources(file);
  const std::uint64_t reserved_shared = reserved_shared_bytes(file);

  Inventory inventory;
  for (std::size_t index = 0; index < file.symbols().size(); ++index) {
    const Symbol& symbol = file.symbols()[index];
    if (symbol.st_shndx == SHN_UNDEF || is_of_device_runtime(symbol.name)) continue;
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if (type == STT_FUNC && (symbol.st_other & kernel_flag) != 0) {
      inventory.kernels.push_back(
          read_kernel(file, symbol.name, resources[index], reserved_shared));
    } else if ((type == STT_OBJECT || type == unlinked_object) &&
               holds_variables(file.section(symbol.st_shndx))) {
      inventory.variables.push_back({{}, std::string(symbol.name), symbol.st_size});
    }
  }
  return inventory;
}

}  // namespace kiln::server
