#pragma once

#include "server/worker/dialect/edits.hpp"

/// NVRTC has no GNU mode, and lays a type out differently from nvcc in these cases:
///
/// - It passes over `[[gnu::...]]`, `vector_size`, and before C++20 `[[no_unique_address]]`.
/// - It gives an attribute after a type's closing brace to the declarator, or to nothing.
/// - It lets `aligned` lower the alignment of a class or a member.
/// - It packs members of class type, which nvcc may leave aligned.
///
/// A macro can hide an attribute, so the checks that this inserts are macros of the prelude, which
/// look at what a word expands to.
namespace kiln::server {

inline constexpr std::string_view differs_in_layout =
    "sets a layout in a way that NVRTC reads differently from nvcc";

/// Whether the attribute of this name can change a type's size or alignment.
bool sets_a_layout(std::string_view attribute);

struct LayoutContext {
  bool is_cxx20 = false;
  bool is_main = false;  ///< No code follows the file.
};

/// Makes an error of each case in `file`, if NVRTC reaches it.
void guard_layouts(const TokenizedFile& file, LayoutContext context, Edits& edits);

}  // namespace kiln::server
