#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <utility>

namespace kiln::interpose {

/// The symbols of a library that the loader has just mapped. They can be changed while this lives.
class SymbolTable {
 public:
  /// It has no symbols if the library's file cannot be read, or its pages cannot be written.
  explicit SymbolTable(const link_map& library);
  SymbolTable(const SymbolTable&) = delete;
  SymbolTable& operator=(const SymbolTable&) = delete;
  ~SymbolTable();

  [[nodiscard]] std::span<Elf64_Sym> symbols() const { return symbols_; }

  /// Empty unless the library defines it as a function. It lasts as long as the library.
  [[nodiscard]] const char* function_name(const Elf64_Sym& symbol) const {
    const bool is_function =
        symbol.st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol.st_info) == STT_FUNC;
    return is_function ? names_ + symbol.st_name : "";
  }

  /// Makes `symbol` stand for `function`, and gives what it stood for.
  template <class Function>
  Function* redirect(Elf64_Sym& symbol, Function* function) const {
    const auto value =
        std::exchange(symbol.st_value, reinterpret_cast<Elf64_Addr>(function) - base_);
    return reinterpret_cast<Function*>(base_ + value);  // NOLINT(performance-no-int-to-ptr)
  }

 private:
  void unprotect(std::span<const char> file);

  Elf64_Addr base_;
  std::span<Elf64_Sym> symbols_;
  const char* names_ = nullptr;
  std::span<char> pages_;
  int protection_ = 0;
};

}  // namespace kiln::interpose
