#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>
#include <string>

#include <kiln/kernel.hpp>

#include "client/python/src/gil.hpp"

/// Between Python's values and libkiln's.
namespace kiln::python {

namespace nb = nanobind;

using Seconds = std::optional<double>;

/// A class of kiln._facts.
inline nb::object fact(const char* name) {
  return nb::module_::import_("kiln._facts").attr(name);
}

/// Paths in messages need not be UTF-8.
inline nb::object text_of(const std::string& bytes) {
  return nb::steal(
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

inline std::optional<std::chrono::milliseconds> duration_of(Seconds seconds) {
  if (!seconds) return std::nullopt;
  if (!(*seconds >= 0)) throw nb::value_error("A time limit is a number of seconds, from 0 up.");
  return std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<double>(std::min(*seconds, 1e9)));
}

/// Dim3 saturates what is negative or too large, and the launch then refuses it.
inline Dim3 extent_of(nb::handle value, const char* name) {
  if (value.is_none()) return {};
  std::array<std::int64_t, 3> sizes = {1, 1, 1};
  const auto read = [](nb::handle item, std::int64_t& size) {
    return PyIndex_Check(item.ptr()) != 0 && nb::try_cast(item, size);
  };
  bool is_valid = read(value, sizes[0]);
  if (PyTuple_Check(value.ptr()) || PyList_Check(value.ptr())) {
    const nb::tuple items(value);
    is_valid = !items.empty() && items.size() <= sizes.size();
    for (std::size_t axis = 0; is_valid && axis < items.size(); ++axis)
      is_valid = read(items[axis], sizes.at(axis));
  }
  if (!is_valid)
    throw nb::type_error(
        (std::string(name) + " must be an integer, or a tuple of up to three.").c_str());
  // To libkiln, three zeros are no extent at all.
  return sizes == decltype(sizes){} ? Dim3(0) : Dim3(sizes[0], sizes[1], sizes[2]);
}

/// Calls libkiln with the GIL released, on `device` or else the current one.
template <class Load>
auto on_device(std::optional<int> device, const Load& load) {
  const WithoutGil released;
  std::optional<ContextGuard> guard;
  if (device) guard.emplace(*device);
  return load();
}

}  // namespace kiln::python
