#include "server/worker/image/objects.hpp"

#include <charconv>
#include <utility>

#include "base/text.hpp"
#include "server/worker/image/elf.hpp"
#include "server/worker/image/ptx_text.hpp"

namespace kiln::server {
namespace {

// The size of `.b32` or `.f64`, and the count of `.v4`. It is 0 for any other token.
std::uint64_t factor_of(std::string_view token) {
  if (!matches_any(token.substr(0, 2), ".b .s .u .f .v")) return 0;
  std::uint64_t number = 0;
  std::from_chars(token.data() + 2, token.data() + token.size(), number);
  return token[1] == 'v' ? number : number / 8;
}

// Reads a declaration from just after its linkage, and gives the name that it declares.
std::string_view take_declaration(PtxLexer& lexer, SymbolShape& shape) {
  shape.space = lexer.take();
  std::string_view name;
  int depth = 0;
  for (bool is_new = true; name.empty() || !matches_any(lexer.peek(), "; = {");) {
    const std::string_view token = lexer.take();
    depth += static_cast<int>(token == "(") - static_cast<int>(token == ")");
    if (const std::uint64_t factor = factor_of(token)) {
      if (std::exchange(is_new, false)) shape.sizes.push_back(1);
      shape.sizes.back() *= factor;
    } else if (token == "[" && !is_new) {
      shape.sizes.back() *= lexer.peek() == "]" ? 0 : lexer.take_number();
      if (depth > 0) shape.structs.push_back(shape.sizes.size() - 1);
    } else if (token == ".managed") {
      shape.space = token;
    } else if (token == "," || token == ")") {
      is_new = true;
    } else if (depth == 0 && name.empty() && is_ptx_identifier(token)) {
      name = token;
      if (is_new) shape.sizes.push_back(0);
    }
  }
  return name;
}

bool starts_as_ptx(std::string_view bytes) try {
  return PtxLexer(bytes).peek() == ".version";
} catch (const std::exception&) {
  return false;
}

}  // namespace

bool SymbolShape::declares(const SymbolShape& defined) const {
  // An array can be declared with no length, and a variable with an incomplete type.
  const bool has_no_size =
      sizes.size() == 1 && sizes[0] <= 1 && matches_any(space, ".global .const .managed .shared");
  return has_no_size ? space == defined.space : *this == defined;
}

ObjectKind kind_of_object(std::string_view bytes) {
  if (bytes.starts_with("\xed\x43\x4e\x7f")) return ObjectKind::ltoir;
  if (bytes.starts_with("\x50\xed\x55\xba")) return ObjectKind::fatbin;
  if (bytes.starts_with("!<arch>\n")) return ObjectKind::archive;
  if (bytes.starts_with(ELFMAG) && bytes.size() >= sizeof(Elf64_Ehdr)) {
    return elf::load<Elf64_Ehdr>(bytes).e_machine == EM_CUDA ? ObjectKind::cubin
                                                             : ObjectKind::host_object;
  }
  return starts_as_ptx(bytes) ? ObjectKind::ptx : ObjectKind::unknown;
}

Symbols symbols_in_ptx(std::string_view ptx) {
  Symbols symbols;
  for (PtxLexer lexer(ptx); !lexer.done();) {
    if (lexer.peek() == ".section") {
      lexer.skip_section();
      continue;
    }
    const std::string_view linkage = lexer.take();
    if (linkage != ".visible" && linkage != ".extern" && linkage != ".weak") continue;
    SymbolShape shape;
    const std::string name(take_declaration(lexer, shape));
    const std::string_view space = (symbols.shapes[name] = std::move(shape)).space;
    if (linkage != ".extern") {
      (linkage == ".weak" ? symbols.weak : symbols.defined).insert(name);
    } else if (space != ".shared") {  // That is the dynamic shared memory.
      symbols.needed.insert(name);
      if (matches_any(space, ".global .const .managed")) symbols.needed_variables.insert(name);
    }
  }
  return symbols;
}

Symbols symbols_in_cubin(std::string_view cubin) {
  Symbols symbols;
  const elf::File file(cubin);
  for (const elf::Symbol& symbol : file.symbols()) {
    if (ELF64_ST_BIND(symbol.st_info) == STB_WEAK) symbols.weak.emplace(symbol.name);
    if (ELF64_ST_BIND(symbol.st_info) != STB_GLOBAL || symbol.st_shndx >= SHN_LORESERVE) continue;
    (symbol.st_shndx == SHN_UNDEF ? symbols.needed : symbols.defined).emplace(symbol.name);
  }
  return symbols;
}

}  // namespace kiln::server
