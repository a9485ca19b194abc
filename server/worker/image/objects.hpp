#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

/// What can be told of a linker's input without linking it.
namespace kiln::server {

/// The numbers are nvJitLink's.
enum class ObjectKind : std::uint8_t { unknown, cubin, ptx, ltoir, fatbin, host_object, archive };

/// Goes by the first bytes alone.
ObjectKind kind_of_object(std::string_view bytes);

/// What a declaration and a definition must agree on, as far as PTX tells it.
struct SymbolShape {
  std::string space;  ///< Such as ".func", ".const" or ".managed".

  /// In bytes: a variable's. Or that of a function's result, then 0, then those of its parameters.
  std::vector<std::uint64_t> sizes;

  /// The places in `sizes` of the results and parameters that are structs.
  std::vector<std::size_t> structs;

  bool operator==(const SymbolShape&) const = default;
  [[nodiscard]] bool declares(const SymbolShape& defined) const;
};

/// The functions and variables through which an object meets the others.
struct Symbols {
  std::set<std::string> defined;
  std::set<std::string> weak;  ///< Any number of objects may define these.
  std::set<std::string> needed;
  std::set<std::string> needed_variables;     ///< Those of `needed` that are not functions.
  std::map<std::string, SymbolShape> shapes;  ///< Only PTX has them.
};

/// These two throw Error on malformed input.
Symbols symbols_in_ptx(std::string_view ptx);
Symbols symbols_in_cubin(std::string_view cubin);

}  // namespace kiln::server
