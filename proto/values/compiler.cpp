#include "proto/values/compiler.hpp"

#include <kiln/error.hpp>

#include "base/text.hpp"

namespace kiln::proto {

std::string_view name_of(Compiler compiler) {
  if (compiler == Compiler::nvrtc) return "nvrtc";
  return compiler == Compiler::nvcc ? "nvcc" : "auto";
}

Compiler parse_compiler(std::string_view name) {
  if (name.empty()) return Compiler::automatic;
  for (const Compiler compiler : {Compiler::automatic, Compiler::nvrtc, Compiler::nvcc}) {
    if (name == name_of(compiler)) return compiler;
  }
  throw Error(ErrorCode::invalid_argument,
              concat("'", printable(name), "' is not a compiler. Choose auto, nvrtc or nvcc."));
}

std::string_view name_of(Emit emit) {
  if (emit == Emit::ltoir) return "ltoir";
  return emit == Emit::relocatable ? "relocatable" : "code";
}

Emit parse_emit(std::string_view name) {
  if (name.empty()) return Emit::code;
  for (const Emit emit : {Emit::code, Emit::ltoir, Emit::relocatable}) {
    if (name == name_of(emit)) return emit;
  }
  throw Error(ErrorCode::invalid_argument, concat("Kiln cannot emit '", printable(name),
                                                  "'. Choose code, ltoir or relocatable."));
}

}  // namespace kiln::proto
