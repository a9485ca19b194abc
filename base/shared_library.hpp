#pragma once

#include <dlfcn.h>

namespace kiln {

/// Points `function` at `name` in a dlopen(3) handle. False, leaving it null, if there is none.
template <class Function>
bool bind_symbol(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(::dlsym(library, name));
  return function != nullptr;
}

}  // namespace kiln
