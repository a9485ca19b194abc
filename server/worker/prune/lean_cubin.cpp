// Code reaches a global variable through its entry in `.nv.constant4`, a table of addresses that
// the driver fills from relocations. No entry moves here, so code is copied as it is. What changes
// is the numbering of symbols and sections, and where variables lie.
//
// From sm_100 a cubin holds a second form of itself in `.nv.merc.*` sections, with its own symbol
// table, and the same is done to that.

#include "server/worker/prune/lean_cubin.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <exception>
#include <map>
#include <vector>

#include "server/worker/image/elf.hpp"
#include "server/worker/prune/elf_writer.hpp"

namespace kiln::server {
namespace {

using elf::load;

struct Unfamiliar : std::exception {};

void expect(bool familiar) {
  if (!familiar) throw Unfamiliar();
}

enum class Kind : std::uint8_t {
  untouched,  // Holds no symbol's index and no variable's place.
  symbols,
  code,
  attributes,
  calls,
  prototypes,
  relocations,
  addresses,
  variables,
};

// A final `*` stands for any ending. The first match counts.
constexpr auto known_sections = std::to_array<std::pair<std::string_view, Kind>>({
    {"", Kind::untouched},
    {".shstrtab", Kind::untouched},
    {".strtab", Kind::untouched},  // Written anew with the symbols.
    {".debug_frame", Kind::untouched},
    {".note.nv.tkinfo", Kind::untouched},
    {".note.nv.cuinfo", Kind::untouched},
    {".note.nv.cuver", Kind::untouched},
    {".nv.compat", Kind::untouched},
    {".nv.rel.action", Kind::untouched},
    {".nv.shared.*", Kind::untouched},
    {".nv.constant0.*", Kind::untouched},
    {".nv.constant2.*", Kind::untouched},
    {".nv.constant3", Kind::untouched},
    {".nv.constant.optimizer.*", Kind::untouched},
    {".nv.constant.user", Kind::untouched},
    {".symtab", Kind::symbols},
    {".text.*", Kind::code},
    {".nv.capmerc.text.*", Kind::code},
    {".nv.info", Kind::attributes},
    {".nv.info.*", Kind::attributes},
    {".nv.callgraph", Kind::calls},
    {".nv.prototype", Kind::prototypes},
    {".rel.*", Kind::relocations},
    {".rela.*", Kind::relocations},
    {".nv.constant4", Kind::addresses},
    {".nv.constant.pic", Kind::addresses},
    {".nv.global", Kind::variables},
    {".nv.global.init", Kind::variables},
});

// The second form of a function's code starts with the index of the section that has the first.
constexpr std::string_view capsule = ".nv.capmerc";

Kind kind_of(std::string_view section) {
  constexpr std::string_view second_form = ".nv.merc";
  if (section.starts_with(second_form)) section.remove_prefix(second_form.size());
  const auto* known = std::ranges::find_if(known_sections, [&](const auto& each) {
    const std::string_view name = each.first;
    return name.ends_with('*') ? section.starts_with(name.substr(0, name.size() - 1))
                               : section == name;
  });
  expect(known != known_sections.end());
  return known->second;
}

// How many of the 32-bit words at the start of an attribute's payload are indices of symbols.
// The names are the EIATTR_* that `cuobjdump -elf` prints.
std::size_t symbols_in_attribute(std::uint8_t attribute, std::size_t words) {
  switch (attribute) {
    case 0x0f:  // EXTERNS
      return words;
    case 0x0a:  // PARAM_CBANK
    case 0x11:  // FRAME_SIZE
    case 0x12:  // MIN_STACK_SIZE
    case 0x23:  // MAX_STACK_SIZE
    case 0x2f:  // REGCOUNT
      return 1;
    case 0x05:  // MAX_THREADS
    case 0x10:  // REQNTID
    case 0x17:  // KPARAM_INFO
    case 0x1c:  // EXIT_INSTR_OFFSETS
    case 0x1d:  // S2RCTAID_INSTR_OFFSETS
    case 0x1e:  // CRS_STACK_SIZE
    case 0x25:  // LD_CACHEMOD_INSTR_OFFSETS
    case 0x27:  // ATOM_SYS_INSTR_OFFSETS
    case 0x28:  // COOP_GROUP_INSTR_OFFSETS
    case 0x29:  // COOP_GROUP_MASK_REGIDS
    case 0x2d:  // ATOMF16_EMUL_INSTR_OFFSETS
    case 0x2e:  // ATOM16_EMUL_INSTR_REG_MAP
    case 0x31:  // INT_WARP_WIDE_INSTR_OFFSETS
    case 0x34:  // INDIRECT_BRANCH_TARGETS
    case 0x36:  // SW_WAR
    case 0x37:  // CUDA_API_VERSION
    case 0x39:  // MBARRIER_INSTR_OFFSETS
    case 0x3d:  // CTA_PER_CLUSTER
    case 0x3f:  // MAX_CLUSTER_RANK
    case 0x44:  // UNUSED_LOAD_BYTE_OFFSET
    case 0x45:  // KPARAM_INFO_V2
    case 0x46:  // SYSCALL_OFFSETS
    case 0x47:  // SW_WAR_MEMBAR_SYS_INSTR_OFFSETS
    case 0x4f:  // AT_ENTRY_FRAGMENTS
    case 0x55:  // ANNOTATIONS
    case 0x57:  // STACK_CANARY_TRAP_OFFSETS
    case 0x5a:  // MERCURY_FINALIZER_OPTIONS
    case 0x66:  // LANGUAGE
      return 0;
    default: throw Unfamiliar();
  }
}

class Pruner {
 public:
  Pruner(std::string_view cubin, const std::unordered_set<std::string_view>& unused)
      : file_(cubin), unused_(unused), sections_(elf::drafts_of(file_)) {
    expect(file_.linked());
    for (const elf::Section& section : file_.sections()) kinds_.push_back(kind_of(section.name));
  }

  std::optional<std::string> write() && {
    each(Kind::symbols, &Pruner::choose_symbols);
    each(Kind::variables, &Pruner::pack_variables);
    each(Kind::relocations, &Pruner::trim_addresses);
    each(Kind::symbols, &Pruner::write_symbols);
    each(Kind::code, &Pruner::renumber_code);
    each(Kind::attributes, &Pruner::renumber_attributes);
    each(Kind::calls, &Pruner::renumber_calls);
    each(Kind::prototypes, &Pruner::renumber_prototypes);
    each(Kind::relocations, &Pruner::filter_relocations);
    renumber_sections();
    return elf::rewrite(file_, std::move(sections_));
  }

 private:
  struct Table {
    std::vector<elf::Symbol> symbols;
    std::vector<bool> stays;
    std::vector<std::uint32_t> kept_before = {0};  // For each index, and for the end.

    [[nodiscard]] bool keeps(std::size_t index) const {
      expect(index < symbols.size());
      return stays[index];
    }
  };

  struct Place {
    std::uint64_t size = 0;
    std::uint64_t new_offset = 0;
  };

  void each(Kind kind, void (Pruner::*step)(std::size_t)) {
    for (std::size_t section = 0; section < kinds_.size(); ++section) {
      if (kinds_[section] == kind) (this->*step)(section);
    }
  }

  [[nodiscard]] bool is(Kind kind, std::size_t section) const {
    return section < kinds_.size() && kinds_[section] == kind;
  }

  [[nodiscard]] bool is_variable(const elf::Symbol& symbol) const {
    return is(Kind::variables, symbol.st_shndx) && ELF64_ST_TYPE(symbol.st_info) != STT_SECTION;
  }

  [[nodiscard]] const Table& table_of(std::size_t section) const {
    const auto table = tables_.find(file_.section(section).sh_link);
    expect(table != tables_.end());
    return table->second;
  }

  [[nodiscard]] std::uint32_t renumbered(std::size_t section, std::size_t symbol) const {
    const Table& table = table_of(section);
    expect(table.keeps(symbol));
    return table.kept_before[symbol];
  }

  void renumber_at(std::size_t section, std::size_t offset) {
    std::string& bytes = sections_[section].bytes;
    elf::store(bytes, offset, renumbered(section, load<std::uint32_t>(bytes, offset)));
  }

  // Where a byte of a kept variable has gone. Nothing for any other byte.
  std::optional<std::uint64_t> moved(std::size_t section, std::uint64_t offset) {
    const auto& places = places_[section];
    const auto after = places.upper_bound(offset);
    if (after == places.begin()) return std::nullopt;
    const auto& [start, place] = *std::prev(after);
    if (offset - start >= place.size) return std::nullopt;
    return place.new_offset + (offset - start);
  }

  [[nodiscard]] std::vector<std::string_view> records_of(std::size_t relocations) const {
    const elf::Section& section = file_.section(relocations);
    const std::size_t size = section.sh_entsize;
    expect(size == sizeof(Elf64_Rel) || size == sizeof(Elf64_Rela));
    std::vector<std::string_view> records;
    for (std::size_t at = 0; at < section.sh_size; at += size) {
      records.push_back(elf::slice(file_.contents(section), at, size));
    }
    return records;
  }

  void choose_symbols(std::size_t section) {
    Table& table = tables_[section];
    table.symbols = file_.symbols_in(file_.section(section));

    for (const elf::Symbol& symbol : table.symbols) {
      table.stays.push_back(!is_variable(symbol) || !unused_.contains(symbol.name));
      if (!is_variable(symbol) || !table.stays.back()) continue;
      const auto place = places_[symbol.st_shndx].emplace(symbol.st_value, Place{symbol.st_size});
      expect(symbol.st_size != 0 && place.first->second.size == symbol.st_size);
    }
  }

  // A symbol does not state its alignment, so each variable keeps the best that it had.
  void pack_variables(std::size_t section) {
    const elf::Section& old = file_.section(section);
    elf::Draft& packed = sections_[section];
    expect(old.sh_addralign <= elf::largest_alignment);
    packed.bytes.clear();
    packed.sh_size = 0;
    std::uint64_t old_end = 0;
    for (auto& [offset, place] : places_[section]) {
      expect(offset >= old_end && offset <= old.sh_size && place.size <= old.sh_size - offset);
      old_end = offset + place.size;
      const int zeros = std::countr_zero(offset | std::max<std::uint64_t>(old.sh_addralign, 1));
      place.new_offset = elf::round_up(packed.sh_size, std::uint64_t{1} << zeros);
      packed.sh_size = place.new_offset + place.size;
      if (old.sh_type == SHT_NOBITS) continue;
      packed.bytes.resize(place.new_offset);
      packed.bytes += elf::slice(file_.contents(old), offset, place.size);
    }
    packed.removed = packed.sh_size == 0;  // The driver refuses an empty one.
  }

  // Instructions hold the offsets of entries, so only the free ones at the end can go.
  void trim_addresses(std::size_t relocations) {
    constexpr std::size_t entry_bytes = sizeof(std::uint64_t);
    const std::size_t section = file_.section(relocations).sh_info;
    if (!is(Kind::addresses, section)) return;
    std::unordered_set<std::uint64_t> unused_entries;
    for (const std::string_view record : records_of(relocations)) {
      const auto relocation = load<Elf64_Rel>(record);
      if (!table_of(relocations).keeps(ELF64_R_SYM(relocation.r_info))) {
        unused_entries.insert(relocation.r_offset);
      }
    }
    std::string& table = sections_[section].bytes;
    while (table.size() >= entry_bytes && unused_entries.contains(table.size() - entry_bytes)) {
      table.resize(table.size() - entry_bytes);
    }
    sections_[section].removed = table.empty();
  }

  std::uint32_t add_name(std::string_view name, std::string& names) {
    const auto [known, is_new] = name_offsets_.emplace(name, names.size());
    if (is_new) names.append(name).push_back('\0');
    return static_cast<std::uint32_t>(known->second);
  }

  void write_symbols(std::size_t section) {
    Table& table = tables_[section];
    elf::Draft& written = sections_[section];
    expect(file_.section(written.sh_link).name == ".strtab" &&
           written.sh_link != file_.header().e_shstrndx && written.sh_info <= table.symbols.size());
    written.bytes.clear();
    std::string& names = sections_[written.sh_link].bytes;
    if (name_offsets_.empty()) names.clear();
    for (std::size_t index = 0; index < table.symbols.size(); ++index) {
      elf::Symbol symbol = table.symbols[index];
      expect(symbol.st_shndx < sections_.size());
      if (sections_[symbol.st_shndx].removed) table.stays[index] = false;
      table.kept_before.push_back(table.kept_before.back() + (table.stays[index] ? 1 : 0));
      if (!table.stays[index]) continue;
      symbol.st_name = add_name(symbol.name, names);
      if (is_variable(symbol))
        symbol.st_value = places_[symbol.st_shndx].at(symbol.st_value).new_offset;
      elf::append<Elf64_Sym>(written.bytes, symbol);
    }
    written.sh_info = table.kept_before[written.sh_info];
  }

  // Before sm_90 the top byte holds the register count.
  void renumber_code(std::size_t section) {
    constexpr std::uint32_t symbol_bits = 0xffffff;
    std::uint32_t& info = sections_[section].sh_info;
    info = (info & ~symbol_bits) | renumbered(section, info & symbol_bits);
  }

  // An attribute with no payload has at most 16 bits, too few for a symbol's index.
  void renumber_attributes(std::size_t section) {
    constexpr std::size_t word = sizeof(std::uint32_t);
    const std::string_view records = file_.contents(file_.section(section));
    const auto renumber = [&](std::uint8_t attribute, std::string_view payload) {
      if (payload.empty()) return;
      const auto start = static_cast<std::size_t>(payload.data() - records.data());
      const std::size_t count = symbols_in_attribute(attribute, payload.size() / word);
      expect(count * word <= payload.size());
      for (std::size_t i = 0; i < count; ++i) renumber_at(section, start + (i * word));
    };
    elf::for_each_attribute<std::uint8_t>(records, renumber);
  }

  // Four lists, headed <0, -1> to <0, -4>. The first has <caller, callee>. The others are for calls
  // through pointers that a linker has yet to resolve, and can hold offsets of names.
  void renumber_calls(std::size_t section) {
    struct Call {
      std::uint32_t caller;
      std::int32_t callee;
    };
    std::int32_t list = 0;
    for (std::size_t at = 0; at < sections_[section].bytes.size(); at += sizeof(Call)) {
      const auto call = load<Call>(sections_[section].bytes, at);
      if (call.caller == 0 && call.callee < 0) {
        list = call.callee;
        continue;
      }
      expect(list == -1);
      renumber_at(section, at + offsetof(Call, caller));
      renumber_at(section, at + offsetof(Call, callee));
    }
  }

  // Each record has a function, and the offset of a string that stands for its type.
  void renumber_prototypes(std::size_t section) {
    const std::size_t strings = file_.section(file_.section(section).sh_link).sh_link;
    const std::string_view old = file_.contents(file_.section(strings));
    std::string& records = sections_[section].bytes;
    for (std::size_t at = 0; at < records.size(); at += 2 * sizeof(std::uint32_t)) {
      renumber_at(section, at);
      const std::size_t place = at + sizeof(std::uint32_t);
      const std::size_t offset = load<std::uint32_t>(records, place);
      expect(offset < old.size());
      const std::string_view type = old.substr(offset, old.find('\0', offset) - offset);
      elf::store(records, place, add_name(type, sections_[strings].bytes));
    }
  }

  void filter_relocations(std::size_t section) {
    const Table& table = table_of(section);
    const std::size_t target = file_.section(section).sh_info;
    std::string& kept = sections_[section].bytes;
    kept.clear();
    const std::vector<std::string_view> records = records_of(section);
    for (const std::string_view record : records) {
      auto relocation = load<Elf64_Rel>(record);
      const std::size_t index = ELF64_R_SYM(relocation.r_info);
      if (is(Kind::addresses, target) && !table.keeps(index)) continue;
      if (is(Kind::variables, target)) {
        const auto offset = moved(target, relocation.r_offset);
        if (!offset) continue;  // It is in the initialiser of a variable that has gone.
        relocation.r_offset = *offset;
      }
      relocation.r_info = ELF64_R_INFO(renumbered(section, index), ELF64_R_TYPE(relocation.r_info));
      // One that counts from the start of a packed section would now point elsewhere.
      const elf::Symbol& symbol = table.symbols[index];
      expect(is_variable(symbol) || !is(Kind::variables, symbol.st_shndx));
      elf::append(kept, relocation);
      kept += record.substr(sizeof relocation);
    }
    sections_[section].removed = kept.empty() && (!records.empty() || sections_.at(target).removed);
  }

  void renumber_sections() {
    std::vector<std::uint16_t> kept_before = {0};
    for (const elf::Draft& section : sections_) {
      kept_before.push_back(section.removed ? kept_before.back()
                                            : static_cast<std::uint16_t>(kept_before.back() + 1));
    }
    const auto renumbered_section = [&](std::size_t index) {
      expect(index < sections_.size() && !sections_[index].removed);
      return kept_before[index];
    };
    for (std::size_t index = 0; index < sections_.size(); ++index) {
      elf::Draft& section = sections_[index];
      if (section.removed) continue;
      section.sh_link = renumbered_section(section.sh_link);
      if (is(Kind::symbols, index)) {
        for (std::size_t at = offsetof(Elf64_Sym, st_shndx); at < section.bytes.size();
             at += sizeof(Elf64_Sym)) {
          elf::store(section.bytes, at, renumbered_section(load<std::uint16_t>(section.bytes, at)));
        }
      } else if (!is(Kind::code, index)) {
        section.sh_info = renumbered_section(section.sh_info);
      } else if (const std::string_view name = file_.section(index).name;
                 name.starts_with(capsule)) {
        const auto code = load<std::uint32_t>(section.bytes);
        expect(code < sections_.size() && file_.section(code).name == name.substr(capsule.size()));
        elf::store<std::uint32_t>(section.bytes, 0, renumbered_section(code));
      }
    }
  }

  elf::File file_;
  const std::unordered_set<std::string_view>& unused_;
  std::vector<elf::Draft> sections_;
  std::vector<Kind> kinds_;
  std::unordered_map<std::string_view, std::size_t> name_offsets_;
  // By the old index of a section, and then by the old offset of a variable that stays.
  std::map<std::size_t, Table> tables_;
  std::map<std::size_t, std::map<std::uint64_t, Place>> places_;
};

}  // namespace

std::optional<std::string> cubin_without(std::string_view cubin,
                                         const std::unordered_set<std::string_view>& unused) {
  try {
    return Pruner(cubin, unused).write();
  } catch (const Unfamiliar&) {
    return std::nullopt;
  }
}

}  // namespace kiln::server
