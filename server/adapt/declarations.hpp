#pragma once

#include <cstdint>
#include <optional>
#include <set>

#include "server/adapt/plain_tokens.hpp"

namespace kiln::server {

using Names = std::set<std::string, std::less<>>;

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
  enum class Kind : std::uint8_t { opaque, function, variable, type };

  Kind kind = Kind::opaque;
  std::size_t begin = 0;
  std::size_t body = 0;  ///< Where a function's initialisers or braces begin; `end` with neither.
  std::size_t end = 0;
  std::string name;  ///< "operator" for every operator, and "~" for every destructor.
  std::size_t name_line = 0;
  Names names;  ///< All that it declares.
  std::size_t template_parameters = 0;

  bool device = false;
  bool kernel = false;
  bool host = false;
  bool constant = false;     ///< A constexpr function, or a const variable.
  bool doubtful = false;     ///< It has what may be a macro from a header that is not the user's.
  bool qualified = false;    ///< As `A::f` is.
  bool specialises = false;  ///< An explicit specialisation or instantiation.
  bool is_virtual = false;
  bool constructs = false;

  std::vector<Declaration> methods;  ///< Of a class, and of the classes within it.

  [[nodiscard]] bool has_body() const { return body != end; }
};

/// The declarations in all of a file's namespaces. What cannot be told for certain is opaque.
std::vector<Declaration> declarations_in(const PlainTokens& file, const Vocabulary& vocabulary);

}  // namespace kiln::server
