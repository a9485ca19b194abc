#pragma once

#include <elf.h>

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

/// The ELF container of a cubin. Everything here checks bounds, assumes no alignment, and throws
/// Error on malformed input.
namespace kiln::server::elf {

[[noreturn]] void malformed(const std::string& problem);

std::string_view slice(std::string_view bytes, std::uint64_t offset, std::uint64_t size);

template <class T>
T load(std::string_view bytes, std::uint64_t offset = 0) {
  T value;  // NOLINT(*-member-init): it is filled at once.
  std::memcpy(&value, slice(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

struct Section : Elf64_Shdr {
  std::string_view name;
};

struct Symbol : Elf64_Sym {
  std::string_view name;
};

/// A view of `bytes`, which must outlive it.
class File {
 public:
  explicit File(std::string_view bytes);

  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] const Elf64_Ehdr& header() const { return header_; }
  [[nodiscard]] bool linked() const { return header_.e_type == ET_EXEC; }
  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }

  [[nodiscard]] const Section& section(std::size_t index) const;
  [[nodiscard]] const Section* find(std::string_view name) const;
  [[nodiscard]] const Section& require(std::string_view name) const;
  [[nodiscard]] std::string_view contents(const Section& of) const;

  /// Those of `.symtab`.
  [[nodiscard]] const std::vector<Symbol>& symbols() const { return symbols_; }
  [[nodiscard]] std::vector<Symbol> symbols_in(const Section& table) const;

 private:
  std::string_view bytes_;
  Elf64_Ehdr header_;
  std::vector<Section> sections_;
  std::unordered_map<std::string_view, std::size_t> section_by_name_;
  std::vector<Symbol> symbols_;
};

/// Calls `visit(attribute, payload)` for each record in an `.nv.info` section. The payload of a
/// record that has only a small value is empty.
template <class Attribute, class Visit>
void for_each_attribute(std::string_view records, Visit visit) {
  struct Header {
    std::uint8_t format;
    Attribute attribute;
    std::uint16_t value;
  };
  static_assert(sizeof(Header) == 4);
  constexpr std::uint8_t sized_format = 4;  // `value` is the size of a payload that follows.

  for (std::size_t at = 0; at < records.size();) {
    const auto header = load<Header>(records, at);
    at += sizeof header;
    const std::size_t size = header.format == sized_format ? header.value : 0;
    visit(header.attribute, slice(records, at, size));
    at += size;
  }
}

}  // namespace kiln::server::elf
