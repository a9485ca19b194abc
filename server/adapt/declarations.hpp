#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "server/adapt/plain_tokens.hpp"

namespace kiln::server {

using Names = std::set<std::string, std::less<>>;

/// `words`, and every macro with a definition that leads to one of them.
Names with_their_macros(Names words, const MacroBodies& macros);

/// The words that stand for something, themselves or through any definition of a macro.
struct Vocabulary {
  explicit Vocabulary(const MacroBodies& macros);

  Names known;       ///< Every macro.
  Names device;      ///< `__device__`, `__global__`, `__constant__` and their like.
  Names kernel;      ///< `__global__`.
  Names host;        ///< `__host__`.
  Names constant;    ///< `constexpr`.
  Names statements;  ///< Macros that hold whole declarations.
};

/// One declaration in a namespace or a class. Positions are indices of tokens.
struct Declaration {
  enum class Kind : std::uint8_t {
    opaque,
    function,
    variable,
    record,  ///< A struct, class or union.
    enumeration,
    alias,      ///< A typedef, a `using X =` or a concept.
    import,     ///< Any other `using`, or a namespace's second name.
    assertion,  ///< A static_assert.
  };

  Kind kind = Kind::opaque;
  std::size_t begin = 0;
  std::size_t head = 0;     ///< Just after `template <...>`.
  std::size_t name_at = 0;  ///< The name, or the brace of a type that has none.
  /// Where a function's initialisers or braces begin, or a type's bases or braces; else `end`.
  std::size_t body = 0;
  std::size_t brace = 0;       ///< A type's opening one; 0 with none.
  std::size_t parameters = 0;  ///< A function's opening parenthesis.
  std::size_t end = 0;

  std::string name;   ///< "operator" for every operator, and "~" for every destructor.
  std::string scope;  ///< A kernel's namespaces, as in "a::b::".
  Names names;        ///< All that it declares.

  bool device = false;
  bool kernel = false;
  bool host = false;
  bool constant = false;     ///< A constexpr function, or a const variable.
  bool doubtful = false;     ///< It has what may be a macro from a header that is not the user's.
  bool qualified = false;    ///< As `A::f` is.
  bool specialises = false;  ///< A specialisation, partial or full, or an explicit instantiation.
  bool is_template = false;
  bool is_member = false;
  bool is_static = false;
  bool is_typedef = false;
  bool is_virtual = false;
  bool constructs = false;

  std::vector<Declaration> members;

  [[nodiscard]] bool has_body() const { return body != end; }
  [[nodiscard]] bool is_data_member() const {
    return kind == Kind::variable && is_member && !is_static;
  }
};

/// The declarations in all of a file's namespaces. What cannot be told for certain is opaque.
std::vector<Declaration> declarations_in(const PlainTokens& file, const Vocabulary& vocabulary);

/// Just after the `>` that closes the `<` at `open`; nothing if none does before `end`.
std::optional<std::size_t> after_angles(Tokens tokens, std::size_t open, std::size_t end);

}  // namespace kiln::server
