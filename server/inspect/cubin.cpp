// NVIDIA does not document what it adds to ELF. Each rule here is what the driver reports for the
// same cubin, and tests/integration/facts_cases.hpp holds it to that.

#include "server/inspect/cubin.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <kiln/error.hpp>

namespace kiln::server {
namespace {

constexpr unsigned char kernel_flag = 0x10;  // In a symbol's st_other.
constexpr int unlinked_object = STT_LOPROC;  // What a relocatable cubin has for STT_OBJECT.

[[noreturn]] void malformed(const std::string& problem) {
  throw Error(ErrorCode::internal, "The compiler's cubin is malformed: " + problem + ".");
}

// All reading goes through these three, which check bounds and assume no alignment.

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    malformed("a record reaches past the end of what holds it");
  }
  return bytes.substr(offset, size);
}

template <class T>
T load(std::string_view bytes, std::uint64_t offset = 0) {
  T value;
  std::memcpy(&value, slice(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

std::string_view string_at(std::string_view table, std::size_t offset) {
  const std::size_t end = table.find('\0', offset);
  if (end == std::string_view::npos) malformed("a name lies outside its string table");
  return table.substr(offset, end - offset);
}

std::uint32_t narrow(std::uint64_t value) {
  if (value > std::numeric_limits<std::uint32_t>::max()) malformed("a size is out of range");
  return static_cast<std::uint32_t>(value);
}

struct Section : Elf64_Shdr {
  std::string_view name;
};

struct Symbol : Elf64_Sym {
  std::string_view name;
};

class Elf {
 public:
  explicit Elf(std::string_view bytes) : bytes_(bytes), header_(load<Elf64_Ehdr>(bytes)) {
    if (!bytes.starts_with(ELFMAG) || header_.e_ident[EI_CLASS] != ELFCLASS64 ||
        header_.e_ident[EI_DATA] != ELFDATA2LSB || header_.e_machine != EM_CUDA ||
        header_.e_shentsize != sizeof(Elf64_Shdr)) {
      malformed("it is not a 64-bit CUDA ELF file");
    }
    read_sections();
    read_symbols();
  }

  [[nodiscard]] bool linked() const { return header_.e_type == ET_EXEC; }
  [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }

  [[nodiscard]] const Section& section(std::size_t index) const {
    if (index >= sections_.size()) malformed("a section index is out of range");
    return sections_[index];
  }

  [[nodiscard]] const Section* find(std::string_view name) const {
    const auto found = section_by_name_.find(name);
    return found == section_by_name_.end() ? nullptr : &sections_[found->second];
  }

  [[nodiscard]] const Section& require(std::string_view name) const {
    const Section* found = find(name);
    if (found == nullptr) malformed("it has no section " + std::string(name));
    return *found;
  }

  [[nodiscard]] std::string_view contents(const Section& of) const {
    return slice(bytes_, of.sh_offset, of.sh_size);
  }

 private:
  void read_sections() {
    const auto table = slice(bytes_, header_.e_shoff, header_.e_shnum * sizeof(Elf64_Shdr));
    for (std::size_t at = 0; at < table.size(); at += sizeof(Elf64_Shdr)) {
      sections_.push_back({load<Elf64_Shdr>(table, at), {}});
    }
    const std::string_view names = contents(section(header_.e_shstrndx));
    for (std::size_t i = 0; i < sections_.size(); ++i) {
      sections_[i].name = string_at(names, sections_[i].sh_name);
      section_by_name_.emplace(sections_[i].name, i);
    }
  }

  void read_symbols() {
    const Section& symtab = require(".symtab");
    const std::string_view table = contents(symtab);
    const std::string_view names = contents(section(symtab.sh_link));
    symbols_.reserve(table.size() / sizeof(Elf64_Sym));
    for (std::size_t at = 0; at < table.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = load<Elf64_Sym>(table, at);
      symbols_.push_back({symbol, string_at(names, symbol.st_name)});
    }
  }

  std::string_view bytes_;
  Elf64_Ehdr header_;
  std::vector<Section> sections_;
  std::unordered_map<std::string_view, std::size_t> section_by_name_;
  std::vector<Symbol> symbols_;
};

// The EIATTR_* names are those that `cuobjdump -elf` prints.
enum class Attribute : std::uint8_t {
  max_threads = 0x05,      // EIATTR_MAX_THREADS: x, y, z.
  stack_size = 0x12,       // EIATTR_MIN_STACK_SIZE: symbol index, bytes with all callees.
  parameter = 0x17,        // EIATTR_KPARAM_INFO: a ParameterRecord.
  registers = 0x2f,        // EIATTR_REGCOUNT: symbol index, count.
  cluster = 0x3d,          // EIATTR_CTA_PER_CLUSTER: x, y, z.
  large_parameter = 0x45,  // EIATTR_KPARAM_INFO_V2: a ParameterRecord.
};

struct ParameterRecord {
  std::uint32_t unused;
  std::uint16_t ordinal;
  std::uint16_t offset;
  std::uint32_t size_and_flags;  // The size is the top 14 bits, or in V2 the bottom 16.
};

// Calls `visit(attribute, payload)` for each record with a payload in an `.nv.info` section.
template <class Visit>
void for_each_attribute(std::string_view records, Visit visit) {
  struct Header {
    std::uint8_t format;
    Attribute attribute;
    std::uint16_t value;
  };
  constexpr std::uint8_t sized_format = 4;  // `value` is the size of a payload that follows.

  for (std::size_t at = 0; at < records.size();) {
    const auto header = load<Header>(records, at);
    at += sizeof header;
    if (header.format != sized_format) continue;
    visit(header.attribute, slice(records, at, header.value));
    at += header.value;
  }
}

Dim3 load_extent(std::string_view payload) {
  return {load<std::uint32_t>(payload, 0), load<std::uint32_t>(payload, 4),
          load<std::uint32_t>(payload, 8)};
}

struct Resources {
  std::optional<std::uint32_t> registers;
  std::uint32_t stack_bytes = 0;
};

// What the module-wide `.nv.info` says of each function, by symbol index.
std::unordered_map<std::size_t, Resources> read_resources(const Elf& elf) {
  // The stack of a recursive call graph under -G, for which the driver reports 0.
  constexpr std::uint32_t unbounded = 0xffffffff;

  std::unordered_map<std::size_t, Resources> all;
  const Section* info = elf.find(".nv.info");
  if (info == nullptr) return all;
  for_each_attribute(elf.contents(*info), [&](Attribute attribute, std::string_view payload) {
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
// Such a file has `.nv.reservedSmem.*` symbols, but only some state the size.
std::uint64_t reserved_shared_bytes(const Elf& elf) {
  constexpr std::uint64_t unless_stated = 1024;

  if (!elf.linked()) return 0;
  std::uint64_t reserved = 0;
  for (const Symbol& symbol : elf.symbols()) {
    if (symbol.name == ".nv.reservedSmem.cap") return symbol.st_value;
    if (symbol.name.starts_with(".nv.reservedSmem.")) reserved = unless_stated;
  }
  return reserved;
}

void read_launch_attributes(std::string_view records, KernelInfo& kernel) {
  std::vector<std::pair<std::size_t, std::uint32_t>> parameters;  // Ordinal and size.
  for_each_attribute(records, [&](Attribute attribute, std::string_view payload) {
    if (attribute == Attribute::max_threads) {
      kernel.max_threads = narrow(load_extent(payload).count());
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

KernelInfo read_kernel(const Elf& elf, std::string_view symbol, const Resources& resources,
                       std::uint64_t reserved_shared) {
  KernelInfo kernel;
  kernel.symbol = symbol;
  if (!resources.registers) malformed("it has no register count for " + kernel.symbol);
  kernel.registers = *resources.registers;
  kernel.local_bytes = resources.stack_bytes;
  if (const Section* shared = elf.find(".nv.shared." + kernel.symbol)) {
    kernel.static_shared_bytes =
        narrow(shared->sh_size - std::min(shared->sh_size, reserved_shared));
  }
  read_launch_attributes(elf.contents(elf.require(".nv.info." + kernel.symbol)), kernel);
  return kernel;
}

// Bank 3 holds `__constant__` variables. The other banks hold parameters and the compiler's tables.
bool holds_variables(const Section& section) {
  return section.name == ".nv.global" || section.name == ".nv.global.init" ||
         section.name == ".nv.constant3";
}

}  // namespace

Inventory read_cubin(std::string_view cubin) {
  const Elf elf(cubin);
  auto resources = read_resources(elf);
  const std::uint64_t reserved_shared = reserved_shared_bytes(elf);

  Inventory inventory;
  for (std::size_t index = 0; index < elf.symbols().size(); ++index) {
    const Symbol& symbol = elf.symbols()[index];
    if (symbol.st_shndx == SHN_UNDEF) continue;
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if (type == STT_FUNC && (symbol.st_other & kernel_flag) != 0) {
      inventory.kernels.push_back(read_kernel(elf, symbol.name, resources[index], reserved_shared));
    } else if ((type == STT_OBJECT || type == unlinked_object) &&
               holds_variables(elf.section(symbol.st_shndx))) {
      inventory.variables.push_back({{}, std::string(symbol.name), symbol.st_size});
    }
  }
  return inventory;
}

}  // namespace kiln::server
