#pragma once

#include <span>
#include <string>

namespace kiln::server {

/// Text that declares what the name expressions use and a source need not know: the header of a
/// type such as `__half`, and the templates with which a client measures a struct. It may be empty.
///
/// `__kiln_parameter<I>(kernel)` has the type of a kernel's parameter. `__kiln_field<T, Offset>` is
/// a kernel whose parameters point to the element of `T` and to `__kiln_place<Offset, sizeof(T),
/// sizeof(element)>`, so that its symbol tells those.
std::string declarations_for(std::span<const std::string> expressions);

}  // namespace kiln::server
