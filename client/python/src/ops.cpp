// kiln::Ops with Python's values, which are converted as for any kernel. kiln/_ops.py has the
// sizes.

#include "client/python/src/ops.hpp"

#include <cxxabi.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <map>

#include <kiln/ops.hpp>

#include "client/python/src/arguments.hpp"
#include "client/python/src/conversions.hpp"

namespace kiln::python {
namespace {

using Stream = CUstream_st*;
using std::size_t;

template <class T>
std::string spelling_of() {
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(typeid(T).name(), nullptr, nullptr, nullptr), std::free);
  return text.get();
}

// One call of Ops, for one dtype.
struct Overload {
  KernelInfo info;
  std::function<void(const Ops&, Stream, const void* const*)> queue;
};

class Overloads {
 public:
  Overloads() {
    add_for_numbers<float>("float32");
    add_for_numbers<double>("float64");
    add_for_numbers<std::int32_t>("int32");
    add_for_numbers<std::int64_t>("int64");
    add_histogram<std::uint8_t>("uint8");
    add_histogram<std::int32_t>("int32");
    add_histogram<std::int64_t>("int64");
    add_for_rows<float>("float32");
    add_for_rows<double>("float64");
    add_for_rows<__half>("float16");
    add_for_rows<__nv_bfloat16>("bfloat16");
    add_normalize<float>("float32");
    add_normalize<double>("float64");
  }

  [[nodiscard]] const Overload& find(std::string_view name, std::string_view dtype) const {
    const auto& by_dtype = all_.at(name);
    if (const auto found = by_dtype.find(dtype); found != by_dtype.end()) return found->second;
    std::string message = by_dtype.begin()->second.info.name + " takes ";
    for (const auto& [taken, overload] : by_dtype) message.append(taken).append(", ");
    throw nb::type_error(message.append("not ").append(dtype).append(".").c_str());
  }

 private:
  // A suffix of `name` that starts with "_flagged" tells two overloads apart.
  template <class... Parameters>
  void add(std::string_view name, std::string_view dtype, std::vector<std::string> names,
           void (*call)(const Ops&, Stream, Parameters...)) {
    Overload& overload = all_[name][dtype];
    overload.info.name = name.substr(0, name.find("_flagged"));
    overload.info.parameter_names = std::move(names);
    overload.info.parameter_types = {spelling_of<Parameters>()...};
    overload.info.parameter_sizes = {sizeof(Parameters)...};  // NOLINT(bugprone-sizeof-expression)
    overload.queue = [call](const Ops& ops, Stream stream, const void* const* pointers) {
      [&]<size_t... Places>(std::index_sequence<Places...>) {
        call(ops, stream, *static_cast<const Parameters*>(pointers[Places])...);
      }(std::index_sequence_for<Parameters...>());
    };
  }

  template <class T>
  void add_for_numbers(std::string_view dtype) {
    using Call = void (*)(const Ops&, Stream, const T*, size_t, T*);
    const std::initializer_list<std::pair<std::string_view, Call>> calls = {
        {"sum", [](const Ops& ops, Stream on, auto... rest) { ops.sum(rest..., on); }},
        {"min", [](const Ops& ops, Stream on, auto... rest) { ops.min(rest..., on); }},
        {"max", [](const Ops& ops, Stream on, auto... rest) { ops.max(rest..., on); }},
        {"inclusive_sum",
         [](const Ops& ops, Stream on, auto... rest) { ops.inclusive_sum(rest..., on); }},
        {"exclusive_sum",
         [](const Ops& ops, Stream on, auto... rest) { ops.exclusive_sum(rest..., on); }}};
    for (const auto& [name, call] : calls) add(name, dtype, {"x", "n", "out"}, call);

    add(
        "select_flagged", dtype, {"x", "n", "test", "out", "count"},
        +[](const Ops& ops, Stream on, const T* x, size_t n, const char* flags, T* out,
            void* count) { ops.select(x, n, flags, out, static_cast<std::uint64_t*>(count), on); });
    add(
        "select", dtype, {"x", "n", "test", "bound", "out", "count"},
        +[](const Ops& ops, Stream on, const T* x, size_t n, std::uint8_t test, T bound, T* out,
            void* count) {
          ops.select(x, n, static_cast<Compare>(test), bound, out,
                     static_cast<std::uint64_t*>(count), on);
        });
  }

  template <class T>
  void add_histogram(std::string_view dtype) {
    add(
        "histogram", dtype, {"x", "n", "counts", "bins"},
        +[](const Ops& ops, Stream on, const T* x, size_t n, void* counts, size_t bins) {
          ops.histogram(x, n, static_cast<std::uint64_t*>(counts), bins, on);
        });
  }

  template <class T>
  void add_for_rows(std::string_view dtype) {
    add(
        "softmax", dtype, {"x", "rows", "columns", "out"},
        +[](const Ops& ops, Stream on, const T* x, size_t rows, size_t columns, T* out) {
          ops.softmax(x, rows, columns, out, on);
        });
    add(
        "rms_norm", dtype, {"x", "rows", "columns", "weights", "epsilon", "out"},
        +[](const Ops& ops, Stream on, const T* x, size_t rows, size_t columns, const T* weights,
            double epsilon, T* out) { ops.rms_norm(x, rows, columns, weights, epsilon, out, on); });
  }

  template <class T>
  void add_normalize(std::string_view dtype) {
    add(
        "normalize", dtype, {"x", "n", "epsilon", "out"},
        +[](const Ops& ops, Stream on, const T* x, size_t n, double epsilon, T* out) {
          ops.normalize(x, n, epsilon, out, on);
        });
  }

  std::map<std::string_view, std::map<std::string_view, Overload>> all_;
};

struct DeviceOps {
  Ops ops;
  int device;

  void call(std::string_view name, std::string_view dtype, nb::handle values,
            nb::handle stream) const {
    static const Overloads overloads;
    const Overload& overload = overloads.find(name, dtype);
    Signature signature(overload.info);
    signature.is_built_in = true;
    const Arguments arguments(signature, device, values, stream);
    arguments.order().launch(
        device, [&](Stream chosen) { overload.queue(ops, chosen, arguments.pointers()); });
  }
};

}  // namespace

void bind_ops(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<DeviceOps>(module, "Ops")
      .def(
          "__init__",
          [](DeviceOps* self, const Client& client, int device, std::string target,
             std::vector<std::string> without) {
            const OpsOptions options{std::move(target), std::move(without)};
            new (self) DeviceOps{on_device(device, [&] { return Ops(client, options); }), device};
          },
          "client"_a, "device"_a, "target"_a, "without"_a, nb::keep_alive<1, 2>())
      .def("call", &DeviceOps::call, "name"_a, "dtype"_a, "args"_a, "stream"_a.none());
}

}  // namespace kiln::python
