#include "server/inspect/ptx.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <limits>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include <kiln/error.hpp>

namespace kiln::server {
namespace {

constexpr std::size_t npos = std::string_view::npos;

[[noreturn]] void malformed(const std::string& problem) {
  throw Error(ErrorCode::internal, "The compiler's PTX is malformed: " + problem + ".");
}

std::uint64_t multiply(std::uint64_t a, std::uint64_t b) {
  if (b != 0 && a > std::numeric_limits<std::uint64_t>::max() / b) malformed("a size overflows");
  return a * b;
}

std::uint32_t narrow(std::uint64_t value) {
  if (value > std::numeric_limits<std::uint32_t>::max()) malformed("a size is out of range");
  return static_cast<std::uint32_t>(value);
}

constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

constexpr bool starts_identifier(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

// A table, because most of a module's text is long mangled names.
constexpr auto word_characters = [] {
  std::array<bool, 256> table{};
  for (char c = 0; c < 127; ++c) {
    table[static_cast<unsigned char>(c)] = starts_identifier(c) || is_digit(c);
  }
  return table;
}();

bool in_word(char c) {
  return word_characters[static_cast<unsigned char>(c)];
}

// Splits PTX into directives (`.align`), words (`ld.shared::cta.u32`, `%r1`, `16`), strings and
// single punctuation marks.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) { advance(); }

  [[nodiscard]] bool done() const { return token_.empty(); }
  [[nodiscard]] std::string_view peek() const { return token_; }

  /// Never returns an empty token, so no loop over tokens can run on past the end.
  std::string_view take() {
    if (done()) malformed("it ends in the middle of a statement");
    const std::string_view token = token_;
    advance();
    return token;
  }

  bool take_if(std::string_view token) {
    if (token_ != token) return false;
    advance();
    return true;
  }

  void expect(std::string_view token) {
    if (take() != token) malformed("'" + std::string(token) + "' is missing");
  }

  std::uint64_t take_number() {
    std::string_view digits = take();
    const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
    if (hexadecimal) digits.remove_prefix(2);
    std::uint64_t value = 0;
    const char* end = digits.data() + digits.size();
    if (std::from_chars(digits.data(), end, value, hexadecimal ? 16 : 10).ec != std::errc{}) {
      malformed("a number is missing or too large");
    }
    return value;
  }

  void skip_past(std::string_view token) {
    while (take() != token) continue;
  }

  /// Drops the current token and the rest of its line.
  void skip_line() {
    at_ = line_end(at_);
    advance();
  }

  /// Drops a `.section`. Debug data runs to megabytes, too much to split into tokens.
  void skip_section() {
    for (;;) {
      const std::size_t brace = text_.find('}', at_);
      if (brace == npos) malformed("a section is not closed");
      const std::string_view before = text_.substr(at_, brace - at_);
      if (before.find("//", before.rfind('\n') + 1) == npos) {
        at_ = brace + 1;
        return advance();
      }
      at_ = line_end(brace);
    }
  }

 private:
  [[nodiscard]] char at(std::size_t index) const {
    return index < text_.size() ? text_[index] : '\0';
  }

  [[nodiscard]] std::size_t line_end(std::size_t from) const {
    return std::min(text_.find('\n', from), text_.size());
  }

  void skip_blanks() {
    while (at_ < text_.size()) {
      // This takes in the NUL that ends NVRTC's text.
      if (static_cast<unsigned char>(text_[at_]) <= ' ') {
        ++at_;
      } else if (text_[at_] == '/' && at(at_ + 1) == '/') {
        at_ = line_end(at_);
      } else if (text_[at_] == '/' && at(at_ + 1) == '*') {
        const std::size_t close = text_.find("*/", at_ + 2);
        if (close == npos) malformed("a comment is not closed");
        at_ = close + 2;
      } else {
        return;
      }
    }
  }

  [[nodiscard]] std::size_t token_end(std::size_t start) const {
    std::size_t end = start + 1;
    if (text_[start] == '"') {
      end = text_.find('"', end);
      if (end == npos) malformed("a string is not closed");
      return end + 1;
    }
    if (text_[start] != '.' && !in_word(text_[start])) return end;
    for (;;) {
      while (in_word(at(end))) ++end;
      if (at(end) == ':' && at(end + 1) == ':') {
        end += 2;
      } else if (at(end) == '.' && text_[start] != '.') {
        ++end;
      } else {
        return end;
      }
    }
  }

  void advance() {
    skip_blanks();
    const std::size_t start = at_;
    if (start < text_.size()) at_ = token_end(start);
    token_ = text_.substr(start, at_ - start);
  }

  std::string_view text_;
  std::size_t at_ = 0;  // Just past `token_`.
  std::string_view token_;
};

// The size of `.u32`, `.b8`, `.f16x2` and their like; 0 for any other directive.
std::uint64_t type_size(std::string_view directive) {
  static constexpr auto widths = std::to_array<std::pair<std::string_view, std::uint64_t>>(
      {{"8", 1}, {"16", 2}, {"32", 4}, {"16x2", 4}, {"64", 8}, {"128", 16}});
  if (directive.size() < 3 || std::string_view("bsuf").find(directive[1]) == npos) return 0;
  for (const auto& [bits, size] : widths) {
    if (directive.substr(2) == bits) return size;
  }
  return 0;
}

ValueKind kind_of(std::string_view type, std::uint64_t lanes) {
  if (lanes > 1 || type[1] == 'b') return ValueKind::other;
  return type[1] == 'f' ? ValueKind::floating : ValueKind::integer;
}

struct Declaration {
  std::string_view symbol;
  std::uint64_t size = 0;  // 0 for `name[]` and for opaque types such as `.texref`.
  std::uint64_t alignment = 1;
  ValueKind kind = ValueKind::other;
};

// Reads what follows a state space, as in `.align 8 .b8 table[32]`.
Declaration read_declaration(Lexer& lexer) {
  Declaration declaration;
  std::uint64_t lanes = 1;
  while (lexer.peek().starts_with('.')) {
    const std::string_view directive = lexer.take();
    if (directive == ".align") {
      declaration.alignment = narrow(lexer.take_number());
    } else if (directive == ".attribute") {
      while (lexer.take() != ")" || lexer.peek() == ")") continue;
    } else if (directive == ".v2" || directive == ".v4") {
      lanes = directive == ".v2" ? 2 : 4;
    } else if (const std::uint64_t size = type_size(directive)) {
      declaration.size = size * lanes;
      declaration.kind = kind_of(directive, lanes);
    }
  }
  declaration.alignment = std::max({declaration.alignment, declaration.size, std::uint64_t{1}});
  declaration.symbol = lexer.take();
  if (!starts_identifier(declaration.symbol.front())) malformed("a declaration has no name");
  while (lexer.take_if("[")) {
    declaration.size = multiply(declaration.size, lexer.peek() == "]" ? 0 : lexer.take_number());
    declaration.kind = ValueKind::other;
    lexer.skip_past("]");
  }
  return declaration;
}

// The compiler puts string literals, the initialisers of local arrays and the tables of its maths
// library in global memory, under names that are reserved for it.
bool is_compilers_constant(std::string_view symbol) {
  return symbol == "$str" || symbol.starts_with("$str$") || symbol.starts_with("__const_$") ||
         symbol.starts_with("__unnamed_") || symbol.starts_with("__cudart_");
}

Dim3 read_extent(Lexer& lexer) {
  const std::uint32_t x = narrow(lexer.take_number());
  const std::uint32_t y = lexer.take_if(",") ? narrow(lexer.take_number()) : 1;
  const std::uint32_t z = lexer.take_if(",") ? narrow(lexer.take_number()) : 1;
  return {x, y, z};
}

// What a function's instructions do that bears on syncing the grid.
enum Trait : std::uint8_t {
  finds_workspace = 1,  // Reads %envreg1 or %envreg2, the address of the grid's barrier.
  has_atomic = 2,
  has_trap = 4,
};

// A function or a shared variable, as a node in the graph of what uses what.
struct Node {
  std::vector<std::size_t> uses;
  unsigned traits = 0;
  bool is_function = false;
  bool at_file_scope = false;
  std::uint32_t shared_bytes = 0;
  std::uint64_t alignment = 1;
};

class Module {
 public:
  explicit Module(std::string_view ptx) : lexer_(ptx) {
    if (lexer_.peek() != ".version") malformed("it does not start with .version");
    while (!lexer_.done()) read_top_level();
  }

  Inventory inventory() && {
    for (auto& [node, kernel] : kernels_) {
      const std::vector<std::size_t> reached = reachable_from(node);
      kernel.cooperative = syncs_grid(reached);
      kernel.stateless = !uses_global_ && nodes_[any_pointer].uses.empty();
      kernel.static_shared_bytes = static_shared_bytes(reached);
      inventory_.kernels.push_back(std::move(kernel));
    }
    return std::move(inventory_);
  }

 private:
  // Stands for the target of every indirect call: it uses each function whose address is taken.
  static constexpr std::size_t any_pointer = 0;

  void read_top_level() {
    const std::string_view first = lexer_.peek();
    if (first == ".version" || first == ".address_size" || first == ".file") {
      return lexer_.skip_line();
    }
    if (first == ".section") return lexer_.skip_section();

    const bool external = lexer_.take_if(".extern");
    const std::string_view directive = lexer_.take();
    if (directive == ".visible" || directive == ".weak" || directive == ".common") return;
    if (directive == ".global" || directive == ".const") return read_variable(directive, external);
    if (directive == ".shared") return external ? read_dynamic_shared() : read_shared(true);
    if (directive == ".entry") return read_kernel();
    if (directive == ".func") return read_function();
    if (directive == ".alias") return read_alias();
    if (directive == ".target") return read_target();
    if (!directive.starts_with('.')) malformed("a statement lies outside any function");
    lexer_.skip_past(";");
  }

  void read_target() {
    do {
      debug_ |= lexer_.take() == "debug";
    } while (lexer_.take_if(","));
  }

  void read_variable(std::string_view space, bool external) {
    const Declaration variable = read_declaration(lexer_);
    if (!external && variable.size != 0) {
      inventory_.variables.push_back(
          {{}, std::string(variable.symbol), variable.size, variable.kind});
    }
    if (space == ".global" && !is_compilers_constant(variable.symbol))
      globals_.insert(variable.symbol);
    read_operands(any_pointer);
  }

  void read_dynamic_shared() {
    constexpr std::uint64_t least_alignment = 16;
    dynamic_alignment_ =
        std::max({dynamic_alignment_, read_declaration(lexer_).alignment, least_alignment});
    lexer_.skip_past(";");
  }

  void read_shared(bool at_file_scope) {
    const Declaration variable = read_declaration(lexer_);
    lexer_.skip_past(";");
    // A name in a function's body hides an earlier one.
    node_by_symbol_[variable.symbol] = nodes_.size();
    Node& node = nodes_.emplace_back();
    node.at_file_scope = at_file_scope;
    node.shared_bytes = narrow(variable.size);
    node.alignment = variable.alignment;
  }

  void read_kernel() {
    KernelInfo kernel;
    const std::string_view symbol = lexer_.take();
    kernel.symbol = symbol;
    if (lexer_.take_if("(") && !lexer_.take_if(")")) {
      do {
        lexer_.expect(".param");
        kernel.parameter_sizes.push_back(narrow(read_declaration(lexer_).size));
      } while (lexer_.take_if(","));
      lexer_.expect(")");
    }
    for (std::string_view token = lexer_.take(); token != "{"; token = lexer_.take()) {
      if (token == ";") return;
      if (token == ".pragma") lexer_.skip_past(";");
      if (token == ".maxntid") kernel.max_threads = narrow(read_extent(lexer_).count());
      if (token == ".reqnctapercluster") kernel.cluster = read_extent(lexer_);
      if (token == ".reqntid") kernel.block = read_extent(lexer_);
      if (token == ".blocksareclusters") kernel.grid_in_clusters = true;
    }
    // A kernel has no name in the graph: taking its address launches it, but never calls it.
    const std::size_t node = nodes_.size();
    nodes_.emplace_back();
    kernels_.emplace_back(node, std::move(kernel));
    read_body(node);
  }

  void read_function() {
    if (lexer_.take_if(".attribute")) {
      while (lexer_.take() != ")" || lexer_.peek() == ")") continue;
    }
    if (lexer_.take_if("(")) lexer_.skip_past(")");
    const std::size_t node = function_node(lexer_.take());
    for (std::string_view token = lexer_.take(); token != "{"; token = lexer_.take()) {
      if (token == ";") return;
      if (token == ".pragma") lexer_.skip_past(";");
    }
    read_body(node);
  }

  void read_alias() {
    const std::size_t alias = function_node(lexer_.take());
    lexer_.expect(",");
    const std::size_t function = function_node(lexer_.take());
    lexer_.expect(";");
    nodes_[alias].uses.push_back(function);
  }

  std::size_t function_node(std::string_view symbol) {
    const auto [entry, added] = node_by_symbol_.emplace(symbol, nodes_.size());
    if (added) nodes_.emplace_back().is_function = true;
    return entry->second;
  }

  void read_body(std::size_t node) {
    for (std::size_t depth = 1; depth > 0;) {
      if (lexer_.peek() == ".loc" || lexer_.peek() == ".file") {
        lexer_.skip_line();
        continue;
      }
      const std::string_view first = lexer_.take();
      if (first == "{") {
        ++depth;
      } else if (first == "}") {
        --depth;
      } else if (first == "@") {
        lexer_.take_if("!");
        lexer_.take();
      } else if (first == ".shared") {
        read_shared(false);
      } else if (first == ".global") {
        uses_global_ = true;
        read_operands(any_pointer);
      } else if (first != ";" && !lexer_.take_if(":")) {
        read_instruction(node, first.substr(0, first.find('.')));
      }
    }
  }

  void read_instruction(std::size_t node, std::string_view opcode) {
    if (opcode == "call") return read_call(node);
    if (opcode == "atom" || opcode == "red") nodes_[node].traits |= has_atomic;
    if (opcode == "trap") nodes_[node].traits |= has_trap;
    read_operands(node);
  }

  void read_call(std::size_t node) {
    while (lexer_.peek().starts_with('.')) lexer_.take();
    if (lexer_.take_if("(")) lexer_.skip_past(")");
    lexer_.take_if(",");
    // PTX declares a function before its first use, so any other target is a register.
    const auto callee = node_by_symbol_.find(lexer_.take());
    nodes_[node].uses.push_back(callee == node_by_symbol_.end() ? any_pointer : callee->second);
    lexer_.skip_past(";");
  }

  // Reads to the end of an instruction or an initialiser.
  void read_operands(std::size_t node) {
    for (std::string_view token = lexer_.take(); token != ";"; token = lexer_.take()) {
      if (token.front() == '%') {
        if (token == "%envreg1" || token == "%envreg2") nodes_[node].traits |= finds_workspace;
      } else if (starts_identifier(token.front())) {
        uses_global_ = uses_global_ || globals_.contains(token);
        const auto named = node_by_symbol_.find(token);
        if (named == node_by_symbol_.end()) continue;
        nodes_[nodes_[named->second].is_function ? any_pointer : node].uses.push_back(
            named->second);
      }
    }
  }

  [[nodiscard]] std::vector<std::size_t> reachable_from(std::size_t kernel) const {
    std::vector<bool> seen(nodes_.size());
    std::vector<std::size_t> reached = {kernel};
    for (std::size_t i = 0; i < reached.size(); ++i) {
      for (const std::size_t used : nodes_[reached[i]].uses) {
        if (!seen[used]) reached.push_back(used);
        seen[used] = true;
      }
    }
    return reached;
  }

  // this_grid() finds the workspace even if it is wanted only for thread_rank(), and that dead read
  // survives a call that is not inlined. A sync also arrives at the barrier with an atomic. Under
  // -G the read always survives, so ask as well for the trap with which a sync checks the address.
  [[nodiscard]] bool syncs_grid(const std::vector<std::size_t>& reached) const {
    unsigned needed = finds_workspace | has_atomic;
    if (debug_) needed |= has_trap;
    for (const std::size_t node : reached) needed &= ~nodes_[node].traits;
    return needed == 0;
  }

  // Follows the optimising assembler: functions' variables in order, then the file's, then padding
  // to where dynamic shared memory would start if the module has any. Under -G the padding differs.
  [[nodiscard]] std::uint32_t static_shared_bytes(std::vector<std::size_t> reached) const {
    const auto round_up = [](std::uint64_t size, std::uint64_t alignment) {
      return (size + alignment - 1) / alignment * alignment;
    };
    std::ranges::sort(
        reached, {}, [&](std::size_t node) { return std::pair(nodes_[node].at_file_scope, node); });
    std::uint32_t total = 0;
    for (const std::size_t node : reached) {
      total = narrow(round_up(total, nodes_[node].alignment) + nodes_[node].shared_bytes);
    }
    return narrow(round_up(total, dynamic_alignment_));
  }

  Lexer lexer_;
  bool debug_ = false;
  std::unordered_set<std::string_view> globals_;  // The variables that a kernel could write.
  bool uses_global_ = false;
  std::uint64_t dynamic_alignment_ = 1;
  std::vector<Node> nodes_ = std::vector<Node>(any_pointer + 1);
  std::unordered_map<std::string_view, std::size_t> node_by_symbol_;
  std::vector<std::pair<std::size_t, KernelInfo>> kernels_;
  Inventory inventory_;
};

}  // namespace

Inventory read_ptx(std::string_view ptx) {
  return Module(ptx).inventory();
}

}  // namespace kiln::server
