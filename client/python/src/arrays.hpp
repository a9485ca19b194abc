#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <string>

namespace kiln::python {

namespace nb = nanobind;

/// Another library's array, in place.
struct ArrayView {
  std::uintptr_t address = 0;
  std::optional<int> device = {};  ///< Nothing if it is not in a GPU's memory.
  std::string dtype = {};          ///< As NumPy names it.
  bool is_contiguous = true;       ///< In row-major order.
  bool is_empty = false;           ///< It matters only if `address` is 0.

  /// The stream on which its library is queueing work now, if that says.
  std::optional<std::uintptr_t> stream = {};
  nb::object loan = {};  ///< Keeps the address valid.
};

/// Nothing if `object` is no array. `stream` is the launch's, if that was given. `own_device`
/// stands for the device of an array that can be used on any.
std::optional<ArrayView> view_of(nb::handle object, std::optional<std::uintptr_t> stream,
                                 int own_device);

/// The current stream of the framework that is in use, or else the default one.
std::uintptr_t current_stream(int device);

/// The handle of a library's stream, or of a number.
std::uintptr_t stream_handle(nb::handle stream);

}  // namespace kiln::python
