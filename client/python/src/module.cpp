// kiln._core, whose names and types kiln/_core.pyi gives.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <bit>

#include <kiln/client.hpp>

#include "client/python/src/conversions.hpp"
#include "client/python/src/launcher.hpp"
#include "client/python/src/ops.hpp"
#include "client/python/src/passing.hpp"
#include "client/python/src/tuner.hpp"

namespace kiln::python {
namespace {

using namespace nb::literals;
using Words = std::vector<std::string>;
using Path = std::filesystem::path;

// These two hand `layouts` on to their kernels' launchers.
struct PythonModule : Module {
  nb::object layouts;
};

struct PythonPending {
  Pending pending;
  nb::object layouts;
};

void raise_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised =
        fact("reworded")(text_of(error.what()), to_string(error.code()), text_of(error.log()));
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

// Ctrl-C is noted by Python's handler, and acted on only here, on the main thread.
void check_signals() {
  if (::gettid() != ::getpid()) return;
  const nb::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

Words native(const std::vector<Path>& paths) {
  return {paths.begin(), paths.end()};
}

nb::object to_python(const Dim3& extent) {
  return extent.given() ? nb::object(nb::make_tuple(extent.x, extent.y, extent.z)) : nb::none();
}

nb::object to_python(const LaunchDefaults& defaults) {
  return fact("LaunchDefaults")(to_python(defaults.block), to_python(defaults.cluster),
                                defaults.shared_bytes);
}

nb::object to_python(const KernelInfo& info) {
  return fact("KernelInfo")(info.name, info.symbol, info.parameter_sizes, info.parameter_types,
                            info.parameter_names, info.registers, info.static_shared_bytes,
                            info.local_bytes, info.max_threads, to_python(info.cluster),
                            info.cooperative, to_python(info.block), info.grid_in_clusters);
}

nb::object to_python(const Artifact& artifact) {
  nb::list kernels;
  nb::list notes;
  nb::list variables;
  for (const KernelInfo& info : artifact.kernels()) kernels.append(to_python(info));
  for (const std::string& note : artifact.notes()) notes.append(text_of(note));
  for (const VariableInfo& info : artifact.variables())
    variables.append(fact("VariableInfo")(info.name, info.symbol, info.size));
  return fact("Artifact")(nb::bytes(artifact.code().data(), artifact.code().size()),
                          to_string(artifact.format()), artifact.target(), artifact.toolchain(),
                          artifact.features(), artifact.key(), artifact.variant(),
                          to_python(artifact.launch_defaults()), to_string(artifact.origin()),
                          text_of(artifact.log()), notes, kernels, variables, artifact.compiler());
}

// Bytes, and a record, can be written to any variable.
void require_kind(std::string_view name, ValueKind kind, nb::handle value) {
  if (kind != ValueKind::integer && kind != ValueKind::floating) return;
  const auto view = nb::steal(PyMemoryView_FromObject(value.ptr()));
  if (!view.is_valid()) throw nb::python_error();
  const auto format = nb::cast<std::string>(view.attr("format"));
  const char* wrong_formats = kind == ValueKind::integer ? "efd" : "hHiIlLqQnNP";
  if (format.size() > 2 || format.find_first_of(wrong_formats) == std::string::npos) return;
  const char* why = kind == ValueKind::integer
                        ? " is an integer or a pointer, and this value is floating point."
                        : " is floating point, and this value is an integer or a pointer.";
  throw nb::type_error((std::string(name) + why + " Values are not converted.").c_str());
}

// A launch goes to the current stream of PyTorch or CuPy, so a copy must come after its work.
void finish_launches(const Module& module) {
  const Kernel any = module.kernel(module.artifact().kernels().at(0).symbol);
  const ContextGuard context(any);
  nb::module_::import_("kiln._ordering").attr("finish_current")(any.device());
}

void bind_requests(nb::module_& module) {
  nb::class_<Source>(module, "Source", "What to compile.")
      .def_static("library", &Source::library, "name"_a)
      .def_static(
          "file", [](const Path& path) { return Source::file(path); }, "path"_a)
      .def_static(
          "_file_or_library", [](const Path& what) { return Source::file_or_library(what); },
          "what"_a)
      .def_static("text", &Source::text, "code"_a, "name"_a = "source.cu")
      .def_static(
          "object",
          [](const nb::bytes& code, std::string name) {
            return Source::object({code.c_str(), code.size()}, std::move(name));
          },
          "code"_a, "name"_a = "object")
      .def("with_header", &Source::with_header, "name"_a, "code"_a)
      .def(
          "snapshot",
          [](const Source& self, const std::vector<Path>& folders) {
            return self.snapshot(native(folders));
          },
          "include_dirs"_a = nb::tuple());

  nb::class_<Request>(module, "Request")
      .def(
          "__init__",
          [](Request* self, Source source, Words kernels, Words defines, std::string target,
             const std::vector<Path>& include_dirs, Words flags, Words without,
             std::string toolchain, Seconds timeout, bool prune, bool strict, std::string compiler,
             std::vector<Source> link, bool lto, std::string emit) {
            new (self) Request{std::move(source),
                               std::move(kernels),
                               std::move(target),
                               native(include_dirs),
                               std::move(defines),
                               std::move(flags),
                               std::move(without),
                               std::move(toolchain),
                               duration_of(timeout),
                               prune,
                               strict,
                               std::move(compiler),
                               std::move(link),
                               lto,
                               std::move(emit)};
          },
          "source"_a, "kernels"_a, nb::kw_only(), "defines"_a = nb::tuple(), "target"_a = "",
          "include_dirs"_a = nb::tuple(), "flags"_a = nb::tuple(), "without"_a = nb::tuple(),
          "toolchain"_a = "", "timeout"_a = nb::none(), "prune"_a = true, "strict"_a = false,
          "compiler"_a = "", "link"_a = nb::tuple(), "lto"_a = true, "emit"_a = "")
      .def_ro("strict", &Request::strict)
      .def(
          "again",
          [](Request self, const Path& working_folder, std::optional<Words> kernels) {
            self.working_folder = working_folder;
            if (kernels) self.kernels = std::move(*kernels);
            return self;
          },
          "working_folder"_a, "kernels"_a = nb::none());

  nb::class_<Client>(module, "Client")
      .def(
          "__init__",
          [](Client* self, const std::optional<Path>& socket, const std::vector<Path>& libraries,
             std::optional<bool> autostart, Seconds timeout, Seconds connect_timeout,
             std::string daemon_user) {
            const ClientOptions options{socket.value_or(Path()),
                                        native(libraries),
                                        autostart,
                                        duration_of(timeout),
                                        duration_of(connect_timeout),
                                        std::move(daemon_user),
                                        check_signals};
            const WithoutGil released;
            new (self) Client(options);
          },
          "socket"_a.none(), "libraries"_a, "autostart"_a.none(), "timeout"_a.none(),
          "connect_timeout"_a.none(), "daemon_user"_a)
      .def(
          "compile",
          [](const Client& self, const Request& request, std::optional<int> device) {
            return to_python(on_device(device, [&] { return self.compile(request); }));
          },
          "request"_a, "device"_a = nb::none())
      .def("prefetch",
           [](const Client& self, const Request& request) {
             on_device({}, [&] { self.prefetch({request}); });
           })
      .def(
          "kernel_all",
          [](const Client& self, const std::vector<Request>& requests, std::optional<int> device,
             const nb::list& layouts) {
            nb::list launchers;
            for (const Kernel& kernel :
                 on_device(device, [&] { return self.kernel_all(requests); }))
              launchers.append(Launcher(kernel, layouts[launchers.size()]));
            return launchers;
          },
          "requests"_a, "device"_a.none(), "layouts"_a)
      .def(
          "kernel",
          [](const Client& self, const Request& request, std::optional<int> device,
             nb::object layouts) {
            return Launcher(on_device(device, [&] { return self.kernel(request); }),
                            std::move(layouts));
          },
          "request"_a, "device"_a.none(), "layouts"_a)
      .def(
          "start",
          [](const Client& self, const Request& request, std::optional<int> device,
             nb::object layouts) {
            return PythonPending{on_device(device, [&] { return self.start(request); }),
                                 std::move(layouts)};
          },
          "request"_a, "device"_a.none(), "layouts"_a)
      .def(
          "load",
          [](const Client& self, const Request& request, std::optional<int> device,
             nb::object layouts) {
            return PythonModule{on_device(device, [&] { return self.load(request); }),
                                std::move(layouts)};
          },
          "request"_a, "device"_a.none(), "layouts"_a);

  nb::class_<PythonPending>(module, "Pending", "A kernel that the daemon may still be compiling.")
      .def("ready",
           [](const PythonPending& self) {
             return on_device({}, [&] { return self.pending.ready(); });
           })
      .def("kernel", [](const PythonPending& self) {
        return Launcher(on_device({}, [&] { return self.pending.kernel(); }), self.layouts);
      });
}

void bind_loaded(nb::module_& module) {
  nb::class_<Launcher>(module, "Kernel", "A loaded kernel. Any thread can launch it.")
      .def(
          "launch",
          [](const Launcher& self, nb::handle grid, nb::handle block, nb::handle arguments,
             nb::handle stream, nb::handle cluster, std::optional<std::size_t> shared_bytes,
             std::optional<bool> cooperative, bool dependent_launch) {
            self.launch({.grid = extent_of(grid, "grid"),
                         .block = extent_of(block, "block"),
                         .cluster = extent_of(cluster, "cluster"),
                         .shared_bytes = shared_bytes,
                         .cooperative = cooperative,
                         .dependent_launch = dependent_launch},
                        arguments, stream);
          },
          "grid"_a, "block"_a = nb::none(), "args"_a = nb::tuple(), nb::kw_only(),
          "stream"_a = nb::none(), "cluster"_a = nb::none(), "shared_bytes"_a = nb::none(),
          "cooperative"_a = nb::none(), "dependent_launch"_a = false)
      .def(
          "occupancy",
          [](const Launcher& self, nb::handle block, nb::handle cluster,
             std::optional<std::size_t> shared_bytes, nb::handle stream) {
            const std::uintptr_t handle = stream.is_none() ? 0 : stream_handle(stream);
            const Occupancy found =
                self.kernel().occupancy({.block = extent_of(block, "block"),
                                         .cluster = extent_of(cluster, "cluster"),
                                         .shared_bytes = shared_bytes,
                                         .stream = std::bit_cast<CUstream_st*>(handle)});
            return fact("Occupancy")(found.blocks_per_multiprocessor, found.resident_blocks);
          },
          "block"_a = nb::none(), nb::kw_only(), "cluster"_a = nb::none(),
          "shared_bytes"_a = nb::none(), "stream"_a = nb::none())
      .def(
          "best_block_size",
          [](const Launcher& self, std::size_t bytes) {
            return self.kernel().best_block_size(bytes);
          },
          "shared_bytes"_a = 0)
      .def_prop_ro("max_shared_bytes",
                   [](const Launcher& self) { return self.kernel().max_shared_bytes(); })
      .def_prop_ro("default_cluster",
                   [](const Launcher& self) { return to_python(self.kernel().default_cluster()); })
      .def_prop_ro("device", [](const Launcher& self) { return self.kernel().device(); })
      .def_prop_ro("info", [](const Launcher& self) { return to_python(self.kernel().info()); })
      .def_prop_ro("artifact",
                   [](const Launcher& self) { return to_python(self.kernel().artifact()); })
      .def_prop_ro("function", [](const Launcher& self) {
        return reinterpret_cast<std::uintptr_t>(self.kernel().function());
      });

  nb::class_<PythonModule>(module, "Module", "Loaded code, with variables of its own.")
      .def(
          "kernel",
          [](const PythonModule& self, std::string_view name) {
            return Launcher(self.kernel(name), self.layouts);
          },
          "name"_a = "")
      .def(
          "write",
          [](const PythonModule& self, std::string_view name, nb::handle value) {
            // `bytes` would take a number for a length, and a list for its items.
            if (PyObject_CheckBuffer(value.ptr()) == 0)
              throw nb::type_error("A variable takes a NumPy value, or another buffer.");
            const auto bytes = nb::steal<nb::bytes>(PyBytes_FromObject(value.ptr()));
            if (!bytes.is_valid()) throw nb::python_error();
            const Variable variable = self.variable(name);
            if (variable.size != bytes.size()) {
              throw nb::type_error((std::string(name) + " has " + std::to_string(variable.size) +
                                    " bytes, and this value has " + std::to_string(bytes.size()) +
                                    ".")
                                       .c_str());
            }
            require_kind(name, variable.kind, value);
            finish_launches(self);
            on_device({}, [&, data = bytes.data(), size = bytes.size()] {
              self.write(name, data, size);
            });
          },
          "name"_a, "value"_a)
      .def(
          "read",
          [](const PythonModule& self, std::string_view name) {
            std::string bytes(self.variable(name).size, '\0');
            finish_launches(self);
            on_device({}, [&] { self.read(name, bytes.data(), bytes.size()); });
            return nb::bytes(bytes.data(), bytes.size());
          },
          "name"_a)
      .def_prop_ro("artifact", [](const PythonModule& self) { return to_python(self.artifact()); });
}

}  // namespace
}  // namespace kiln::python

NB_MODULE(_core, module) {             // NOLINT
  nanobind::set_leak_warnings(false);  // Kernels in a module's globals are the usual case.
  nanobind::register_exception_translator(kiln::python::raise_error);
  kiln::python::bind_requests(module);
  kiln::python::bind_loaded(module);
  kiln::python::bind_passing(module);
  kiln::python::bind_ops(module);
  kiln::python::bind_tuner(module);
}
