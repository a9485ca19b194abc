#pragma once

#include <dlfcn.h>

#include <string>

namespace kiln {

/// Points `function` at `name` in a dlopen(3) handle. False, leaving it null, if there is none.
template <class Function>
bool bind_symbol(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(::dlsym(library, name));
  return function != nullptr;
}

/// The GNU build id of a dlopen(3) handle, in hexadecimal. Some wheels have lost theirs, and get a
/// hash of the file. Throws Error if that cannot be read.
std::string build_id_of(void* library);

}  // namespace kiln
