// PyTorch's and CuPy's arrays are read here, since a launch through Python code would take twice as
// long. kiln/_arrays.py reads the others.

#include "client/python/src/arrays.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <memory>
#include <span>
#include <unordered_map>

#include "client/python/src/dlpack.hpp"

namespace kiln::python {
namespace {

using dlpack::Exchange;

// The GIL guards this. It is never destroyed, since that would be after the interpreter's end.
struct Known {
  struct Type {
    nb::object type;  // So that no other gets its address.
    const Exchange* exchange = nullptr;
    nb::object cupy_stream = {};
    bool is_torch = false;
  };

  nb::module_ arrays = nb::module_::import_("kiln._arrays");
  std::unordered_map<PyObject*, Type> types;
  std::unordered_map<PyObject*, std::pair<nb::object, std::string>> dtypes;

  static Known& get() {
    static Known* known = nullptr;  // NOLINT(*-non-const-global-variables)
    if (known == nullptr) known = new Known;
    return *known;
  }

  Type type_of(nb::handle object) {
    const nb::handle type = object.type();
    if (const auto found = types.find(type.ptr()); found != types.end()) return found->second;
    Type facts{.type = nb::borrow(type), .cupy_stream = arrays.attr("cupy_stream_getter")(type)};
    const auto library = nb::cast<std::string>(arrays.attr("library_of")(type));
    facts.is_torch = library == "torch";
    const nb::object table = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
    if (library != "jax" && PyCapsule_IsValid(table.ptr(), "dlpack_exchange_api") != 0) {
      const auto* exchange =
          static_cast<const Exchange*>(PyCapsule_GetPointer(table.ptr(), "dlpack_exchange_api"));
      while (exchange != nullptr && exchange->major != 1) exchange = exchange->older;
      if (exchange != nullptr && (!facts.is_torch || exchange->view != nullptr))
        facts.exchange = exchange;
    }
    if (types.size() >= 256) types.clear();  // A program may make classes without end.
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
  // These follow, and each has one size.
  constexpr std::array formats = {
      "bool",           "float8_e3m4",     "float8_e4m3",   "float8_e4m3b11fnuz",
      "float8_e4m3fn",  "float8_e4m3fnuz", "float8_e5m2",   "float8_e5m2fnuz",
      "float8_e8m0fnu", "float6_e2m3fn",   "float6_e3m2fn", "float4_e2m1fn"};
  std::string name;
  if (dtype.code < kinds.size()) {
    name = kinds.at(dtype.code) + std::to_string(dtype.bits);
  } else if (dtype.code < kinds.size() + formats.size()) {
    name = formats.at(dtype.code - kinds.size());
  } else {
    name = "DLPack's type " + std::to_string(dtype.code);
  }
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

ArrayView view_of(const dlpack::VersionedTensor& lent, int own_device) {
  if (lent.major != 1) throw nb::buffer_error("The array has a later version of DLPack than 1.");
  ArrayView view = view_of(lent.tensor, own_device);
  // What a kernel wrote to a copy would be lost.
  view.is_read_only =
      (lent.flags & (dlpack::VersionedTensor::read_only | dlpack::VersionedTensor::copied)) != 0;
  return view;
}

ArrayView view_by_exchange(const Known::Type& type, nb::handle object, bool wants_stream,
                           int own_device) {
  const Exchange& exchange = *type.exchange;
  ArrayView view;
  if (type.is_torch) {  // It has no read-only tensor, so the faster call, with no flags, will do.
    dlpack::Tensor tensor;
    if (exchange.view(object.ptr(), &tensor) != 0) throw nb::python_error();
    view = view_of(tensor, own_device);
  } else {
    dlpack::VersionedTensor* lent = nullptr;
    if (exchange.lend(object.ptr(), &lent) != 0) throw nb::python_error();
    const auto release = [](dlpack::VersionedTensor* tensor) {
      if (tensor->release != nullptr) tensor->release(tensor);
    };
    const std::unique_ptr<dlpack::VersionedTensor, decltype(release)> owner(lent, release);
    view = view_of(*lent, own_device);
  }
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

// A capsule that keeps its name frees its tensor when it ends.
ArrayView view_of_capsule(nb::handle capsule, int own_device) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0) {
    return view_of(*static_cast<const dlpack::VersionedTensor*>(
                       PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned")),
                   own_device);
  }
  const void* tensor = PyCapsule_GetPointer(capsule.ptr(), "dltensor");
  if (tensor == nullptr) throw nb::python_error();
  return view_of(*static_cast<const dlpack::Tensor*>(tensor), own_device);
}

// From a View of kiln/_arrays.py.
ArrayView view_described(nb::handle found, nb::handle object, int own_device) {
  const nb::object capsule = found[8];
  ArrayView view = !capsule.is_none() ? view_of_capsule(capsule, own_device)
                                      : ArrayView{.address = nb::cast<std::uintptr_t>(found[0]),
                                                  .device = nb::cast<std::optional<int>>(found[1]),
                                                  .dtype = nb::cast<std::string>(found[2]),
                                                  .is_contiguous = nb::cast<bool>(found[3]),
                                                  .is_empty = nb::cast<bool>(found[4])};
  view.stream = nb::cast<std::optional<std::uintptr_t>>(found[5]);
  view.is_read_only = view.is_read_only || nb::cast<bool>(found[6]);
  if (nb::cast<bool>(found[7]))
    view.disguise = "has a mask, which a kernel does not see. Pass its data and its mask apart.";
  view.order =
      capsule.is_none() || view.stream ? ArrayView::Order::by_kiln : ArrayView::Order::by_library;
  view.loan = capsule.is_none() ? nb::borrow(object) : capsule;
  return view;
}

// PyTorch negates and conjugates a view only when it next reads it.
const char* disguise_of(nb::handle tensor, std::string_view dtype) {
  static const std::array names = {interned("is_neg"), interned("is_conj")};
  const auto says = [&](nb::handle method) {
    const auto answer = nb::steal(PyObject_CallMethodNoArgs(tensor.ptr(), method.ptr()));
    if (!answer.is_valid()) throw nb::python_error();
    return answer.is(Py_True);
  };
  if (says(names[0]))
    return "is a negated view, whose memory has the other sign. Pass its resolve_neg().";
  if (dtype.starts_with("complex") && says(names[1]))
    return "is a conjugated view, whose memory is not conjugated. Pass its resolve_conj().";
  return nullptr;
}

}  // namespace

std::optional<ArrayView> view_of(nb::handle object, std::optional<std::uintptr_t> stream,
                                 int own_device) {
  Known& known = Known::get();
  const Known::Type type = known.type_of(object);
  if (!type.cupy_stream.is_none()) return view_of_cupy(object, type.cupy_stream, !stream);

  std::optional<ArrayView> view;
  if (type.exchange != nullptr) {
    view = view_by_exchange(type, object, !stream, own_device);
  } else if (const nb::object found = known.arrays.attr("describe")(object, stream, own_device);
             !found.is_none()) {
    view = view_described(found, object, own_device);
  }
  if (view && type.is_torch) {
    view->disguise = disguise_of(object, view->dtype);
    view->order = ArrayView::Order::by_caller;
  }
  return view;
}

std::uintptr_t current_stream(int device) {
  return nb::cast<std::uintptr_t>(Known::get().arrays.attr("current_stream")(device));
}

std::uintptr_t stream_handle(nb::handle stream) {
  return nb::cast<std::uintptr_t>(Known::get().arrays.attr("stream_handle")(stream));
}

}  // namespace kiln::python
