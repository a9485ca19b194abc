#include "client/python/src/launcher.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <memory_resource>

#include "client/python/src/gil.hpp"

namespace kiln::python {
namespace {

using Kind = ParameterType::Kind;

bool is_python_number(nb::handle value) {
  return PyLong_CheckExact(value.ptr()) || PyFloat_CheckExact(value.ptr()) ||
         PyBool_Check(value.ptr());
}

// Newer ones offer DLPack, as arrays do.
bool is_numpy_scalar(nb::handle value) {
  for (const PyTypeObject* type = Py_TYPE(value.ptr()); type != nullptr; type = type->tp_base) {
    if (std::string_view(type->tp_name) == "numpy.generic") return true;
  }
  return false;
}

// As ctypes.c_void_p is. Any other eight bytes are more likely a slip than an address.
bool is_address(nb::handle value) {
  Py_buffer buffer{};
  const bool found = PyObject_GetBuffer(value.ptr(), &buffer, PyBUF_FULL_RO) == 0 &&
                     buffer.format != nullptr && std::string_view(buffer.format) == "<P";
  PyBuffer_Release(&buffer);
  PyErr_Clear();
  return found;
}

// A tensor of one element would convert too, by waiting for the GPU.
bool is_array(nb::handle value) {
  return !is_python_number(value) && !is_numpy_scalar(value) &&
         (nb::hasattr(value, "__dlpack__") || nb::hasattr(value, "__cuda_array_interface__"));
}

std::string type_of(nb::handle value) {
  return Py_TYPE(value.ptr())->tp_name;
}

// The legacy stream is both 0 and 1.
std::uintptr_t usual_name(std::uintptr_t stream) {
  return stream == 1 ? 0 : stream;
}

}  // namespace

/// The arguments of one launch, as the driver takes them.
class Launcher::Call {
 public:
  Call(const Launcher& launcher, std::optional<std::uintptr_t> stream)
      : launcher_(launcher),
        info_(launcher.kernel_.info()),
        given_stream_(stream),
        stream_(stream),
        words_(launcher.types_.size(), &memory_),
        pointers_(&memory_) {
    pointers_.reserve(words_.size());
  }

  void add(nb::handle value) {
    const ParameterType& type = launcher_.types_[index()];
    // CUDA's hosts are little-endian, so its start is any shorter type.
    std::uint64_t& word = words_[index()];
    const bool may_point =
        type.kind == Kind::pointer || (type.kind == Kind::unknown && size() == sizeof(void*));
    const void* bytes = &word;
    if (type.kind == Kind::number) {
      word = type.number->kind == Number::Kind::real ? real_of(value, *type.number)
                                                     : integer_of(value, *type.number);
    } else if (!may_point || !take_pointer(value, type, word)) {
      bytes = bytes_of(value, type.kind);
      if (type.kind == Kind::pointer) std::memcpy(&word, bytes, sizeof word);
    }
    if (word % type.alignment != 0) {
      refuse(PyExc_ValueError, "must be aligned to " + std::to_string(type.alignment) +
                                   " bytes, and this " + type_of(value) + " starts " +
                                   std::to_string(word % type.alignment) + " bytes past that.");
    }
    pointers_.push_back(bytes);
  }

  /// A bare 0 does not say which of the two default streams it means.
  void launch(const LaunchConfig& config, bool is_bare_zero) const {
    std::uintptr_t stream = stream_ ? *stream_ : current_stream(launcher_.kernel_.device());
    if (!is_bare_zero && !must_finish_ && earlier_streams_.empty() && loans_.empty())
      return queue(config, stream);

    const ContextGuard context(launcher_.kernel_);
    const auto ordering = nb::module_::import_("kiln._ordering");
    std::optional<std::uintptr_t> null_stream;
    if (is_bare_zero)
      null_stream = nb::cast<std::optional<std::uintptr_t>>(ordering.attr("null_stream")());
    stream = null_stream.value_or(stream);
    for (const std::uintptr_t earlier : earlier_streams_) ordering.attr("wait")(stream, earlier);
    queue(config, stream);
    if (null_stream == 0U) ordering.attr("join_null_streams")();
    if (must_finish_) {
      ordering.attr("finish")(stream);
    } else if (!loans_.empty()) {
      ordering.attr("keep")(stream, loans_);
    }
  }

 private:
  void queue(LaunchConfig config, std::uintptr_t stream) const {
    config.stream = std::bit_cast<CUstream_st*>(stream);
    const WithoutGil released;  // The driver blocks while its queue is full.
    launcher_.kernel_.launch_pointers<false>(config, pointers_.data());
  }

  [[nodiscard]] std::size_t index() const { return pointers_.size(); }
  [[nodiscard]] std::size_t size() const { return info_.parameter_sizes[index()]; }

  [[noreturn]] void refuse(PyObject* exception, const std::string& why) const {
    const auto own = [&](const std::vector<std::string>& all) {
      return index() < all.size() ? all[index()] : "";
    };
    const std::string type = own(info_.parameter_types);
    const std::string name = own(info_.parameter_names);
    const std::string both = type + (type.empty() || name.empty() ? "" : " ") + name;
    const std::string message = "Cannot launch " + info_.name + ": argument " +
                                std::to_string(index() + 1) +
                                (both.empty() ? " " : " (" + both + ") ") + why;
    PyErr_SetString(exception, message.c_str());
    throw nb::python_error();
  }

  [[noreturn]] void refuse_range(nb::handle value, const Number& type) const {
    PyErr_Clear();
    refuse(PyExc_OverflowError, "is " + std::string(nb::str(value).c_str()) +
                                    ", which is out of range for " + std::string(type.dtype) + ".");
  }

  [[nodiscard]] std::uint64_t real_of(nb::handle value, const Number& type) const {
    if (is_array(value)) refuse(PyExc_TypeError, "takes a number, not " + type_of(value) + ".");
    const double number = PyFloat_AsDouble(value.ptr());
    std::uint64_t bits = 0;
    if (PyErr_Occurred() != nullptr && PyErr_ExceptionMatches(PyExc_OverflowError) == 0) {
      PyErr_Clear();
      refuse(PyExc_TypeError, "takes a number, not " + type_of(value) + ".");
    }
    if (PyErr_Occurred() != nullptr || !round_to(type, number, bits)) refuse_range(value, type);
    return bits;
  }

  [[nodiscard]] std::uint64_t integer_of(nb::handle value, const Number& type) const {
    const bool is_boolean = type.kind == Number::Kind::boolean;
    if (is_boolean && type_of(value).starts_with("numpy.bool"))
      return PyObject_IsTrue(value.ptr()) == 1 ? 1 : 0;
    const nb::object whole =
        is_array(value) ? nb::object() : nb::steal(PyNumber_Index(value.ptr()));
    if (!whole.is_valid()) {
      PyErr_Clear();
      refuse(PyExc_TypeError, "takes an integer, not " + type_of(value) + ".");
    }

    const unsigned spare = 64 - (is_boolean ? 1 : type.bits);
    std::uint64_t bits = 0;
    bool fits = false;
    if (type.kind == Number::Kind::signed_integer) {
      const std::int64_t number = PyLong_AsLongLong(whole.ptr());
      fits = number >= (INT64_MIN >> spare) && number <= (INT64_MAX >> spare);
      bits = static_cast<std::uint64_t>(number);
    } else {
      bits = PyLong_AsUnsignedLongLong(whole.ptr());
      fits = bits <= (UINT64_MAX >> spare);
    }
    if (!fits || PyErr_Occurred() != nullptr) refuse_range(value, type);
    return bits;
  }

  // False if `value` is neither an array nor None.
  bool take_pointer(nb::handle value, const ParameterType& type, std::uint64_t& address) {
    if (value.is_none()) return true;
    if (is_numpy_scalar(value)) return false;
    const int device = launcher_.kernel_.device();
    std::optional<ArrayView> array = view_of(value, given_stream_, device);
    if (!array) return false;

    if (!array->device)
      refuse(PyExc_ValueError, "is on the CPU, and a kernel needs it on the GPU.");
    if (*array->device != device) {
      refuse(PyExc_ValueError, "is on GPU " + std::to_string(*array->device) +
                                   ", and the kernel was loaded on GPU " + std::to_string(device) +
                                   ". Ask for it with device=" + std::to_string(*array->device) +
                                   ".");
    }
    if (array->address == 0 && !array->is_empty)
      refuse(PyExc_ValueError, "has no memory of its own, as a sharded or freed tensor has none.");
    if (!type.takes(array->dtype)) {
      const std::string wanted(type.number != nullptr ? type.number->dtype : type.format);
      refuse(PyExc_TypeError, "takes an array of " + wanted + ", not of " + array->dtype + ".");
    }
    if (array->disguise != nullptr) refuse(PyExc_ValueError, array->disguise);
    if (array->is_read_only && !type.points_to_const) {
      refuse(PyExc_ValueError,
             "is not declared as a pointer to const, and this " + type_of(value) +
                 " is read-only. Add the const, or pass an array that can be written.");
    }
    if (!array->is_contiguous) {
      refuse(PyExc_ValueError,
             "is not contiguous, and a kernel gets only its address. Make it so, or pass that "
             "address as ctypes.c_void_p.");
    }
    order_with(*array, type);
    address = array->address;
    return true;
  }

  void order_with(ArrayView& array, const ParameterType& type) {
    using enum ArrayView::Order;
    if (array.stream) array.stream = usual_name(*array.stream);
    if (!given_stream_ && array.stream) return follow(*array.stream);
    if (array.order == by_caller) return;
    if (array.stream) {
      if (*array.stream == usual_name(*stream_)) return;
      if (std::ranges::count(earlier_streams_, *array.stream) == 0)
        earlier_streams_.push_back(*array.stream);
    } else if (array.order == by_library && !given_stream_) {
      follow(0);
      // Nothing can make its library's next read wait for the kernel.
      must_finish_ = must_finish_ || !type.points_to_const;
    }
    loans_.push_back(std::move(array.loan));
  }

  void follow(std::uintptr_t stream) {
    if (stream_.value_or(stream) != stream)
      refuse(PyExc_ValueError,
             "is of a library that is on another stream than the arrays before it. Name one with "
             "stream=.");
    stream_ = stream;
  }

  // A NumPy scalar, a ctypes value or bytes, as it is.
  const void* bytes_of(nb::handle value, Kind kind) {
    const std::string wanted = std::to_string(size());
    const auto view = nb::steal(
        PyObject_CheckBuffer(value.ptr()) != 0 ? PyBytes_FromObject(value.ptr()) : nullptr);
    PyErr_Clear();
    if (kind == Kind::pointer && !is_address(value))
      refuse(PyExc_TypeError,
             "takes an array on the GPU, None or a ctypes.c_void_p, not " + type_of(value) + ".");
    if (!view.is_valid()) {
      refuse(PyExc_TypeError, std::string(kind == Kind::unknown ? "has a type that Kiln cannot tell"
                                                                : "is no plain number") +
                                  ", so " + type_of(value) +
                                  " is not converted. Pass a NumPy scalar, or another buffer, of " +
                                  wanted + " bytes.");
    }
    if (nb::len(view) != size())
      refuse(PyExc_TypeError, "has " + wanted + " bytes, and this " + type_of(value) + " has " +
                                  std::to_string(nb::len(view)) + ".");
    return PyBytes_AsString(buffers_.emplace_back(view).ptr());
  }

  const Launcher& launcher_;
  const KernelInfo& info_;
  std::optional<std::uintptr_t> given_stream_;
  std::optional<std::uintptr_t> stream_;
  std::array<std::byte, 512> room_{};
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<std::uint64_t> words_;
  std::pmr::vector<const void*> pointers_;
  std::vector<nb::object> buffers_;
  std::vector<std::uintptr_t> earlier_streams_;  // The launch waits for these.
  std::vector<nb::object> loans_;                // These must last until the kernel ends.
  bool must_finish_ = false;
};

Launcher::Launcher(Kernel kernel) : kernel_(std::move(kernel)) {
  for (const std::string& type : kernel_.info().parameter_types)
    types_.push_back(ParameterType::of(type));
  types_.resize(kernel_.info().parameter_sizes.size());
}

void Launcher::launch(const LaunchConfig& config, nb::handle arguments, nb::handle stream) const {
  if (!PyTuple_Check(arguments.ptr()) && !PyList_Check(arguments.ptr()))
    throw nb::type_error(("args must be a tuple or a list, not " + type_of(arguments) +
                          ". One argument is written (x,).")
                             .c_str());
  const nb::tuple values(arguments);  // A list could change while its items are converted.
  if (values.size() != types_.size()) {
    std::string names;
    for (const std::string& name : kernel_.info().parameter_names)
      names += (names.empty() ? " (" : ", ") + (name.empty() ? "_" : name);
    throw nb::type_error(("Cannot launch " + kernel_.info().name + ": it takes " +
                          std::to_string(types_.size()) + " arguments" + names +
                          (names.empty() ? "" : ")") + ", but was given " +
                          std::to_string(values.size()) + ".")
                             .c_str());
  }

  Call call(*this, stream.is_none() ? std::nullopt : std::optional(stream_handle(stream)));
  for (const nb::handle value : values) call.add(value);
  call.launch(config, PyLong_CheckExact(stream.ptr()) && PyObject_Not(stream.ptr()) == 1);
}

}  // namespace kiln::python
