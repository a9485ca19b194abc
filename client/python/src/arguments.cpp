#include "client/python/src/arguments.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <cstring>
#include <span>

#include "client/python/src/passing.hpp"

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

nb::tuple values_for(const KernelInfo& info, nb::handle arguments) {
  if (!PyTuple_Check(arguments.ptr()) && !PyList_Check(arguments.ptr()))
    throw nb::type_error(("args must be a tuple or a list, not " + type_of(arguments) +
                          ". One argument is written (x,).")
                             .c_str());
  nb::tuple values(arguments);
  if (values.size() != info.parameter_sizes.size()) {
    std::string names;
    for (const std::string& name : info.parameter_names)
      names += (names.empty() ? " (" : ", ") + (name.empty() ? "_" : name);
    throw nb::type_error(("Cannot launch " + info.name + ": it takes " +
                          std::to_string(info.parameter_sizes.size()) + " arguments" + names +
                          (names.empty() ? "" : ")") + ", but was given " +
                          std::to_string(values.size()) + ".")
                             .c_str());
  }
  return values;
}

}  // namespace

/// Writes one value to the next parameter, or to a field of that.
class Arguments::Conversion {
 public:
  /// `field` is a kiln._structs.Field.
  Conversion(Arguments& all, const ParameterType& type, std::span<std::byte> bytes,
             nb::handle field = {})
      : all_(all), type_(type), bytes_(bytes), field_(field) {}

  void write(nb::handle value) const {
    if (type_.kind == Kind::number) {
      return put(type_.number->kind == Number::Kind::real ? real_of(value, *type_.number)
                                                          : integer_of(value, *type_.number));
    }
    const bool may_point = type_.kind == Kind::pointer ||
                           (type_.kind == Kind::unknown && bytes_.size() == sizeof(void*));
    if (may_point && write_pointer(value)) return;
    if (type_.kind == Kind::pointer) {
      if (!is_address(value)) {
        refuse(PyExc_TypeError,
               "takes an array on the GPU, None or a ctypes.c_void_p, not " + type_of(value) + ".");
      }
      write_buffer(value);
      std::uint64_t address = 0;
      std::memcpy(&address, bytes_.data(), sizeof address);
      return require_aligned(address, value);
    }
    if (PyDict_Check(value.ptr())) return write_fields(value);
    if (nb::isinstance<MappedArray>(value)) return write_map(nb::cast<const MappedArray&>(value));
    write_buffer(value);
  }

 private:
  // CUDA's hosts are little-endian, so its start is any shorter type.
  void put(std::uint64_t word) const {
    std::memcpy(bytes_.data(), &word, std::min(bytes_.size(), sizeof word));
  }

  [[nodiscard]] std::size_t index() const { return all_.pointers_.size(); }

  // `advice` is for a kernel of the caller's own.
  [[noreturn]] void refuse(PyObject* exception, const std::string& why,
                           const std::string& advice = {}) const {
    const KernelInfo& info = *all_.signature_.info;
    const auto own = [&](const std::vector<std::string>& all, int place_in_field) {
      if (field_.is_valid()) return nb::cast<std::string>(field_[place_in_field]);
      return index() < all.size() ? all[index()] : "";
    };
    const std::string type = own(info.parameter_types, 2);
    const std::string name = own(info.parameter_names, 3);
    const std::string both = type + (type.empty() || name.empty() ? "" : " ") + name;
    const std::string numbered = (field_.is_valid() ? "a field of argument " : "argument ") +
                                 std::to_string(index() + 1) +
                                 (both.empty() ? "" : " (" + both + ")");
    const std::string message = "Cannot launch " + info.name + ": " +
                                (all_.signature_.is_built_in ? name : numbered) + ' ' + why +
                                (all_.signature_.is_built_in ? "" : advice);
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

  void require_aligned(std::uint64_t address, nb::handle value) const {
    if (address % type_.alignment == 0) return;
    refuse(PyExc_ValueError, "must be aligned to " + std::to_string(type_.alignment) +
                                 " bytes, and this " + type_of(value) + " starts " +
                                 std::to_string(address % type_.alignment) + " bytes past that.");
  }

  // False if `value` is neither an array nor None.
  [[nodiscard]] bool write_pointer(nb::handle value) const {
    if (value.is_none()) {
      put(0);
      return true;
    }
    if (is_numpy_scalar(value)) return false;
    const bool is_strided = nb::isinstance<Strided>(value);
    if (is_strided) value = nb::cast<const Strided&>(value).array;
    std::optional<ArrayView> array = view_of(value, all_.order_.given(), all_.device_);
    if (!array) return false;

    require_reachable(*array);
    if (!type_.takes(array->dtype)) {
      const std::string wanted(type_.number != nullptr ? type_.number->dtype : type_.format);
      refuse(PyExc_TypeError, "takes an array of " + wanted + ", not of " + array->dtype + ".");
    }
    if (array->is_read_only && !type_.points_to_const) {
      refuse(PyExc_ValueError,
             "is not declared as a pointer to const, and this " + type_of(value) + " is read-only.",
             " Add the const, or pass an array that can be written.");
    }
    if (!array->is_contiguous && !is_strided) {
      refuse(PyExc_ValueError, "is not contiguous, and a kernel gets only its address.",
             " Make it so, or pass kiln.strided(array) to a kernel that knows its strides.");
    }
    require_aligned(array->address, value);
    order_with(*array, !type_.points_to_const);
    put(array->address);
    return true;
  }

  void require_reachable(const ArrayView& array) const {
    if (!array.device) {
      refuse(PyExc_ValueError,
             "is on the CPU, and a kernel needs it on the GPU. If its memory is pinned, you can "
             "pass kiln.pinned(array).");
    }
    if (*array.device != all_.device_) {
      const std::string device = std::to_string(*array.device);
      refuse(PyExc_ValueError,
             "is on GPU " + device + ", and the kernel was loaded on GPU " +
                 std::to_string(all_.device_) + ".",
             " Ask for it with device=" + device + ".");
    }
    if (array.address == 0 && !array.is_empty)
      refuse(PyExc_ValueError, "has no memory of its own, as a sharded or freed tensor has none.");
    if (array.disguise != nullptr) refuse(PyExc_ValueError, array.disguise);
  }

  void order_with(ArrayView& array, bool may_be_written) const {
    if (all_.order_.add(array, may_be_written)) return;
    refuse(PyExc_ValueError,
           "is of a library that is on another stream than the arrays before it. Name one with "
           "stream=.");
  }

  void write_map(const MappedArray& mapped) const {
    if (bytes_.size() != mapped.map.size()) refuse(PyExc_TypeError, "is no CUtensorMap.");
    std::optional<ArrayView> array = view_of(mapped.array, all_.order_.given(), all_.device_);
    if (!array || array->address != mapped.address)
      refuse(PyExc_ValueError, "is the map of an array whose memory has moved since.");
    require_reachable(*array);
    order_with(*array, !array->is_read_only);
    std::memcpy(bytes_.data(), mapped.map.data(), bytes_.size());
  }

  void write_fields(nb::handle values) const {
    const Signature& signature = all_.signature_;
    if (!signature.layouts.is_valid()) {
      refuse(PyExc_TypeError,
             "cannot be given by its fields, since a tuner's configurations may lay them out "
             "differently. Pass its bytes.");
    }
    for (const nb::handle field :
         signature.layouts(signature.info->name, signature.key, all_.device_, index(), values)) {
      const auto offset = nb::cast<std::size_t>(field[0]);
      const auto size = nb::cast<std::size_t>(field[1]);
      if (offset + size > bytes_.size()) refuse(PyExc_ValueError, "has no room for its fields.");
      const ParameterType type = ParameterType::of(nb::cast<std::string>(field[2]));
      Conversion(all_, type, bytes_.subspan(offset, size), field).write(nb::object(field[4]));
    }
  }

  // A NumPy scalar, a ctypes value or bytes, as it is.
  void write_buffer(nb::handle value) const {
    const auto buffer = nb::steal(
        PyObject_CheckBuffer(value.ptr()) != 0 ? PyBytes_FromObject(value.ptr()) : nullptr);
    PyErr_Clear();
    const std::string wanted = std::to_string(bytes_.size());
    if (!buffer.is_valid()) {
      refuse(PyExc_TypeError,
             std::string(type_.kind == Kind::unknown ? "has a type that Kiln cannot tell"
                                                     : "is no plain number") +
                 ", so " + type_of(value) +
                 " is not converted. Pass a NumPy scalar, or another buffer, of " + wanted +
                 " bytes. A struct also takes a dict of its fields.");
    }
    if (nb::len(buffer) != bytes_.size()) {
      refuse(PyExc_TypeError, "has " + wanted + " bytes, and this " + type_of(value) + " has " +
                                  std::to_string(nb::len(buffer)) + ".");
    }
    std::memcpy(bytes_.data(), PyBytes_AsString(buffer.ptr()), bytes_.size());
  }

  Arguments& all_;
  const ParameterType& type_;
  std::span<std::byte> bytes_;  // They are zero at first.
  nb::handle field_;
};

Signature::Signature(const KernelInfo& kernel) : info(&kernel) {
  for (const std::string& type : kernel.parameter_types) types.push_back(ParameterType::of(type));
  types.resize(kernel.parameter_sizes.size());
}

Arguments::Arguments(const Signature& signature, int device, nb::handle values, nb::handle stream)
    : signature_(signature),
      device_(device),
      values_(values_for(*signature.info, values)),
      order_(stream, device),
      pointers_(&memory_) {
  pointers_.reserve(signature.types.size());
  for (const nb::handle value : values_) {
    const std::size_t size = signature.info->parameter_sizes[pointers_.size()];
    auto* bytes = static_cast<std::byte*>(memory_.allocate(size, sizeof(void*)));
    std::memset(bytes, 0, size);
    Conversion(*this, signature.types[pointers_.size()], {bytes, size}).write(value);
    pointers_.push_back(bytes);
  }
}

}  // namespace kiln::python
