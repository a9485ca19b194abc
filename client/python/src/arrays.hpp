#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <optional>
#include <string>

namespace kiln::python {

namespace nb = nanobind;

/// Another library's array, in place.
struct ArrayView {
  /// How its library's work is ordered with a launch on another stream than `stream`.
  enum class Order : std::uint8_t {
    by_caller,   ///< Of a library with a current stream, which the caller chose to leave.
    by_kiln,     ///< The array interface asks this of whoever reads it.
    by_library,  ///< Through DLPack, which orders the earlier work and none of the later.
  };

  std::uintptr_t address = 0;
  std::optional<int> device = {};  ///< Nothing if it is not in a GPU's memory.
  std::string dtype = {};          ///< As NumPy names it.
  bool is_contiguous = true;       ///< In row-major order.
  bool is_empty = false;           ///< It matters only if `address` is 0.

  bool is_read_only = false;

  /// Why its memory does not hold its values, if that is so, and what to do.
  const char* disguise = nullptr;

  /// The stream on which its library is queueing work now, if that says.
  std::optional<std::uintptr_t> stream = {};
  Order order = Order::by_caller;
  nb::object loan = {};  ///< Keeps the address valid, if the launch must see to that.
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
