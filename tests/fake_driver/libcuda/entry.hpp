#pragma once

#include <unistd.h>

#include <bit>
#include <mutex>

#include "tests/fake_driver/libcuda/machine.hpp"

/// What the driver's entry points share. cuda.h gives each its signature and its exported name.
namespace kiln::fake {

enum class Needs : std::uint8_t { nothing, init, context };

inline CUcontext current() {
  return context_stack().empty() ? nullptr : context_stack().back();
}

inline CUresult admit(std::string_view name, Needs needs) {
  machine().calls.push_back(name);
  if (machine().failures.contains(name)) return machine().failures[name];
  if (needs != Needs::nothing && machine().initialised_by != ::getpid())
    return CUDA_ERROR_NOT_INITIALIZED;
  if (needs != Needs::context) return CUDA_SUCCESS;
  if (current() == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return current()->id == 0 ? CUDA_ERROR_CONTEXT_IS_DESTROYED : machine().fault;
}

inline std::mutex& driver_mutex() {
  static std::mutex mutex;
  return mutex;
}

#define REQUIRE(condition, error) \
  if (!(condition)) return CUDA_ERROR_##error

// Records the call, and fails it as the test or the driver's state demands.
#define ENTER(needs)                           \
  const std::scoped_lock lock(driver_mutex()); \
  if (const CUresult result = admit(__func__, Needs::needs); result != CUDA_SUCCESS) return result

template <class T>
CUresult give(T* out, std::type_identity_t<T> value) {
  *out = value;
  return CUDA_SUCCESS;
}

inline bool is_usable(CUmodule module) {
  return module->loaded && module->context == current();
}

inline int capability_of(CUdevice device) {
  return machine().gpus.at(static_cast<std::size_t>(device));
}

inline void log_queued(const char* what, CUstream stream, unsigned event_flags = 0) {
  if (!machine().logs_queue) return;
  machine().queued.push_back(what +
                             (' ' + std::to_string(reinterpret_cast<std::uintptr_t>(stream))) +
                             (event_flags != 0 ? " as a node" : ""));
}

}  // namespace kiln::fake
