// PyTorch's and CuPy's arrays are read here, since a launch through Python code would take twice as
// long. kiln/_arrays.py reads the others.

#include "client/python/src/arrays.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <span>
#include <unordered_map>

namespace kiln::python {
namespace {

// The table of C functions that DLPack 1.3 lets an array's type offer.
struct Exchange {
  std::uint32_t major;
  std::uint32_t minor;
  const Exchange* older;
  std::array<void*, 3> for_owners;
  int (*view)(void* object, nb::dlpack::dltensor* out);
  int (*current_stream)(std::int32_t device_type, std::int32_t device, void** out);
};

// The GIL guards this. It is never destroyed, since that would be after the interpreter's end.
struct Known {
  struct Type {
    nb::object type;  // So that no other gets its address.
    const Exchange* exchange = nullptr;
    nb::object cupy_stream = {};
  };

  nb::module_ arrays = nb::module_::import_("kiln._arrays");
  std::unordered_map<PyObject*, Type> types;
  std::unordered_map<PyObject*, std::pair<nb::object, std::string>> dtypes;

  static Known& get() {
    static Known* known = nullptr;  // NOLINT(*-non-const-global-variables)
    if (known == nullptr) known = new Known;
    return *known;
  }

  const Type& type_of(nb::handle object) {
    const nb::handle type = object.type();
    if (const auto found = types.find(type.ptr()); found != types.end()) return found->second;
    Type facts{.type = nb::borrow(type), .cupy_stream = arrays.attr("cupy_stream_getter")(type)};
    const nb::object table = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
    if (PyCapsule_IsValid(table.ptr(), "dlpack_exchange_api") != 0) {
      const auto* exchange =
          static_cast<const Exchange*>(PyCapsule_GetPointer(table.ptr(), "dlpack_exchange_api"));
      while (exchange != nullptr && exchange->major != 1) exchange = exchange->older;
      if (exchange != nullptr && exchange->view != nullptr) facts.exchange = exchange;
    }
    return types.emplace(type.ptr(), std::move(facts)).first->second;
  }

  std::string name_of(const nb::object& dtype) {
    if (const auto found = dtypes.find(dtype.ptr()); found != dtypes.end())
      return found->second.second;
    auto name = nb::cast<std::string>(dtype.attr("name"));
    if (dtypes.size() < 64) dtypes[dtype.ptr()] = {dtype, name};
    return name;
  }
};

std::string name_of(nb::dlpack::dtype dtype) {
  constexpr std::array kinds = {"int", "uint", "float", "handle", "bfloat", "complex"};
  if (dtype.code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Bool)) return "bool";
  const std::string name =
      (dtype.code < kinds.size() ? kinds.at(dtype.code) : "minifloat") + std::to_string(dtype.bits);
  return dtype.lanes == 1 ? name : name + 'x' + std::to_string(dtype.lanes);
}

bool is_row_major(const nb::dlpack::dltensor& tensor) {
  if (tensor.strides == nullptr) return true;
  bool in_order = true;
  std::int64_t size = 1;
  for (int axis = tensor.ndim; axis-- > 0; size *= tensor.shape[axis])
    in_order = in_order && (tensor.shape[axis] == 1 || tensor.strides[axis] == size);
  return in_order || size == 0;
}

ArrayView view_of(const nb::dlpack::dltensor& tensor, int own_device) {
  ArrayView view{
      .address = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset,
      .dtype = name_of(tensor.dtype),
      .is_contiguous = is_row_major(tensor),
      .is_empty = std::ranges::count(std::span(tensor.shape, tensor.shape + tensor.ndim), 0) > 0};
  if (tensor.device.device_type == nb::device::cuda::value) view.device = tensor.device.device_id;
  if (tensor.device.device_type == nb::device::cuda_managed::value) view.device = own_device;
  return view;
}

ArrayView view_by_exchange(const Exchange& exchange, nb::handle object, bool wants_stream,
                           int own_device) {
  nb::dlpack::dltensor tensor;
  if (exchange.view(object.ptr(), &tensor) != 0) throw nb::python_error();
  ArrayView view = view_of(tensor, own_device);
  if (!view.device || !wants_stream) return view;
  void* stream = nullptr;
  if (exchange.current_stream(nb::device::cuda::value, *view.device, &stream) != 0)
    throw nb::python_error();
  view.stream = reinterpret_cast<std::uintptr_t>(stream);
  return view;
}

nb::handle interned(const char* name) {
  return PyUnicode_InternFromString(name);
}

ArrayView view_of_cupy(nb::handle array, nb::handle stream_getter, bool wants_stream) {
  static const std::array names = {interned("data"), interned("ptr"), interned("device_id"),
                                   interned("dtype"), interned("_c_contiguous")};
  const auto& [data, ptr, device_id, dtype, contiguous] = names;
  const nb::object memory = nb::getattr(array, data);
  ArrayView view{.address = nb::cast<std::uintptr_t>(nb::getattr(memory, ptr)),
                 .device = nb::cast<int>(nb::getattr(memory, device_id)),
                 .dtype = Known::get().name_of(nb::getattr(array, dtype)),
                 .is_contiguous = nb::cast<bool>(nb::getattr(array, contiguous))};
  view.is_empty = view.address == 0 && nb::cast<std::size_t>(array.attr("size")) == 0;
  if (wants_stream)
    view.stream = nb::cast<std::uintptr_t>(nb::getattr(stream_getter(*view.device), ptr));
  return view;
}

ArrayView view_of_capsule(nb::handle capsule, int own_device) {
  const auto array = nb::cast<nb::ndarray<nb::ro>>(capsule, false);
  ArrayView view = view_of({.data = const_cast<void*>(array.data()),
                            .device = {array.device_type(), array.device_id()},
                            .ndim = static_cast<std::int32_t>(array.ndim()),
                            .dtype = array.dtype(),
                            .shape = const_cast<std::int64_t*>(array.shape_ptr()),
                            .strides = const_cast<std::int64_t*>(array.stride_ptr())},
                           own_device);
  view.loan = nb::capsule(new nb::ndarray<nb::ro>(array), [](void* held) noexcept {
    delete static_cast<nb::ndarray<nb::ro>*>(held);
  });
  return view;
}

}  // namespace

std::optional<ArrayView> view_of(nb::handle object, std::optional<std::uintptr_t> stream,
                                 int own_device) {
  Known& known = Known::get();
  const Known::Type& type = known.type_of(object);
  if (!type.cupy_stream.is_none()) return view_of_cupy(object, type.cupy_stream, !stream);
  if (type.exchange != nullptr)
    return view_by_exchange(*type.exchange, object, !stream, own_device);

  const nb::object found = known.arrays.attr("describe")(object, stream, own_device);
  if (found.is_none()) return std::nullopt;
  if (PyCapsule_CheckExact(found.ptr())) {
    ArrayView view = view_of_capsule(found, own_device);
    view.stream = stream.value_or(0);  // Its library has made that one wait for its own work.
    return view;
  }
  return ArrayView{.address = nb::cast<std::uintptr_t>(found[0]),
                   .device = nb::cast<std::optional<int>>(found[1]),
                   .dtype = nb::cast<std::string>(found[2]),
                   .is_contiguous = nb::cast<bool>(found[3]),
                   .is_empty = nb::cast<bool>(found[4]),
                   .stream = nb::cast<std::optional<std::uintptr_t>>(found[5])};
}

std::uintptr_t current_stream(int device) {
  return nb::cast<std::uintptr_t>(Known::get().arrays.attr("current_stream")(device));
}

std::uintptr_t stream_handle(nb::handle stream) {
  return nb::cast<std::uintptr_t>(Known::get().arrays.attr("stream_handle")(stream));
}

}  // namespace kiln::python
