#include "client/python/src/passing.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include <kiln/tensor_map.hpp>

#include "client/python/src/arrays.hpp"
#include "client/python/src/conversions.hpp"

namespace kiln::python {
namespace {

// The device of memory that every GPU can use.
constexpr int any_device = -1;

// With a stream given, the array's library is not asked for its current one.
constexpr std::uintptr_t no_matter = 1;

nb::object facts_of(nb::handle value) {
  if (nb::isinstance<Strided>(value)) value = nb::cast<const Strided&>(value).array;
  if (nb::isinstance<MappedArray>(value)) value = nb::cast<const MappedArray&>(value).array;
  const std::optional<ArrayView> view = python::view_of(value, no_matter, any_device);
  if (!view) return nb::none();
  return nb::make_tuple(view->address, view->device, view->dtype, view->is_contiguous);
}

TensorMap map_of(const ArrayView& array, const Tiling& tiling) {
  const auto as = [&]<class T>(T* /*type*/) {
    return tensor_map(std::bit_cast<const T*>(array.address), tiling);
  };
  const auto is = [&](std::string_view name) { return array.dtype == name; };
  if (is("float16")) return as(static_cast<__half*>(nullptr));
  if (is("bfloat16")) return as(static_cast<__nv_bfloat16*>(nullptr));
  if (is("float32")) return as(static_cast<float*>(nullptr));
  if (is("float64")) return as(static_cast<double*>(nullptr));
  if (is("int32")) return as(static_cast<std::int32_t*>(nullptr));
  if (is("uint32")) return as(static_cast<std::uint32_t*>(nullptr));
  if (is("int64")) return as(static_cast<std::int64_t*>(nullptr));
  if (is("uint64") || is("complex64")) return as(static_cast<std::uint64_t*>(nullptr));
  if (is("int16") || is("uint16")) return as(static_cast<std::uint16_t*>(nullptr));
  if (is("int8") || is("uint8") || is("bool") || array.dtype.starts_with("float8_"))
    return as(static_cast<std::uint8_t*>(nullptr));
  throw nb::type_error(("A tensor map cannot hold " + array.dtype + ".").c_str());
}

MappedArray map_array(nb::handle array, const Tiling& tiling) try {
  const ArrayView view = python::view_of(array, std::nullopt, any_device).value();
  std::optional<ContextGuard> guard;
  if (view.device.value() != any_device) guard.emplace(*view.device);
  return {nb::borrow(array), view.address, map_of(view, tiling).bytes};
} catch (const Error& error) {
  if (error.code() != ErrorCode::invalid_argument) throw;
  throw nb::value_error(error.what());
}

}  // namespace

void bind_passing(nb::module_& module) {
  module.def("facts_of", facts_of, nb::arg("value").none());
  nb::class_<Strided>(module, "Strided", "An array whose kernel knows its strides.")
      .def(nb::init<nb::object>());

  using Sizes = std::vector<std::uint64_t>;
  nb::class_<MappedArray>(module, "TensorMap", "A CUtensorMap. It keeps its array alive.")
      .def("__init__",
           [](MappedArray* self, nb::handle array, Sizes shape, Sizes box, Sizes strides,
              unsigned swizzle, unsigned l2_promotion, bool fill_with_nan) {
             new (self)
                 MappedArray(map_array(array, {std::move(shape), std::move(box), std::move(strides),
                                               swizzle, l2_promotion, fill_with_nan}));
           })
      .def("__bytes__",
           [](const MappedArray& self) { return nb::bytes(self.map.data(), self.map.size()); });
}

}  // namespace kiln::python
