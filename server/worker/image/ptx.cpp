#include "server/worker/image/ptx.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "server/worker/image/ptx_text.hpp"

namespace kiln::server {
namespace {

std::uint64_t multiply(std::uint64_t a, std::uint64_t b) {
  if (b != 0 && a > std::numeric_limits<std::uint64_t>::max() / b)
    malformed_ptx("a size overflows");
  return a * b;
}

std::uint32_t to_32_bits(std::uint64_t value) {
  if (value > std::numeric_limits<std::uint32_t>::max()) malformed_ptx("a size is out of range");
  return static_cast<std::uint32_t>(value);
}

// The size of `.u32`, `.b8`, `.f16x2` and their like; 0 for any other directive.
std::uint64_t type_size(std::string_view directive) {
  static constexpr auto widths = std::to_array<std::pair<std::string_view, std::uint64_t>>(
      {{"8", 1}, {"16", 2}, {"32", 4}, {"16x2", 4}, {"64", 8}, {"128", 16}});
  if (directive.size() < 3 || std::string_view("bsuf").find(directive[1]) == std::string_view::npos)
    return 0;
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
Declaration read_declaration(PtxLexer& lexer) {
  Declaration declaration;
  std::uint64_t lanes = 1;
  while (lexer.peek().starts_with('.')) {
    const std::string_view directive = lexer.take();
    if (directive == ".align") {
      declaration.alignment = to_32_bits(lexer.take_number());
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
  if (!is_ptx_identifier(declaration.symbol)) malformed_ptx("a declaration has no name");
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

Dim3 read_extent(PtxLexer& lexer) {
  const std::uint32_t x = to_32_bits(lexer.take_number());
  const std::uint32_t y = lexer.take_if(",") ? to_32_bits(lexer.take_number()) : 1;
  const std::uint32_t z = lexer.take_if(",") ? to_32_bits(lexer.take_number()) : 1;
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
    if (lexer_.peek() != ".version") malformed_ptx("it does not start with .version");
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
    if (!directive.starts_with('.')) malformed_ptx("a statement lies outside any function");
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
    node.shared_bytes = to_32_bits(variable.size);
    node.alignment = variable.alignment;
  }

  void read_kernel() {
    KernelInfo kernel;
    const std::string_view symbol = lexer_.take();
    kernel.symbol = symbol;
    if (lexer_.take_if("(") && !lexer_.take_if(")")) {
      do {
        lexer_.expect(".param");
        const Declaration parameter = read_declaration(lexer_);
        kernel.parameter_sizes.push_back(to_32_bits(parameter.size));
        kernel.parameter_kinds.push_back(parameter.kind);
      } while (lexer_.take_if(","));
      lexer_.expect(")");
    }
    for (std::string_view token = lexer_.take(); token != "{"; token = lexer_.take()) {
      if (token == ";") return;
      if (token == ".pragma") lexer_.skip_past(";");
      if (token == ".maxntid") kernel.max_threads = to_32_bits(read_extent(lexer_).count());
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
      } else if (is_ptx_identifier(token)) {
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
      total = to_32_bits(round_up(total, nodes_[node].alignment) + nodes_[node].shared_bytes);
    }
    return to_32_bits(round_up(total, dynamic_alignment_));
  }

  PtxLexer lexer_;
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
