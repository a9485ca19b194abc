#pragma once

#include <pthread.h>

#include <string_view>

#include "base/text.hpp"
#include "client/c/handles.hpp"

namespace kiln::c {

/// The exception that is being handled, as a handle.
kiln_error* current_error() noexcept;

/// Runs `work`, and returns what it throws. A thread's cancellation is an exception too, so it
/// waits until after the call.
template <class Work>
kiln_error* guarded(Work work) noexcept {
  int before = 0;
  ::pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
  kiln_error* error = nullptr;
  try {
    work();
  } catch (...) {
    error = current_error();
  }
  ::pthread_setcancelstate(before, &before);
  return error;
}

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  throw Error(ErrorCode::invalid_argument, concat(parts...));
}

template <class T>
T* required(T* pointer, std::string_view name) {
  if (pointer == nullptr) refuse("`", name, "` is null.");
  return pointer;
}

/// Leaves in `result` a new handle of what `make` returns, or null.
template <class Handle, class Make>
kiln_error* give(Handle** result, Make make) {
  return guarded([&] {
    if (result == nullptr) refuse("The place for the new handle is null.");
    *result = nullptr;
    *result = new Handle{make()};
  });
}

template <class Handle>
void release(Handle* handle) noexcept {
  kiln_error_free(guarded([&] { delete handle; }));
}

}  // namespace kiln::c
