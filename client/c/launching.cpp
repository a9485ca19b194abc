// The functions of <kiln/kiln.h> that need a GPU.

#include <memory_resource>

#include "client/c/structs.hpp"
#include "client/core/access.hpp"

namespace c = kiln::c;

namespace {

template <class Load>
auto on_device(int32_t device, Load load) {
  std::optional<kiln::ContextGuard> context;
  if (device != KILN_CURRENT_CONTEXT) context.emplace(device);
  return load();
}

}  // namespace

kiln_error* kiln_client_kernel(const kiln_client* client, const kiln_request* request,
                               int32_t device, kiln_kernel** kernel) {
  return c::give(kernel, [&] {
    const kiln::Client& value = c::required(client, "client")->value;
    const kiln::Request asked = c::request_of(request);
    return on_device(device, [&] { return value.kernel(asked); });
  });
}

kiln_error* kiln_client_load(const kiln_client* client, const kiln_request* request, int32_t device,
                             kiln_module** module) {
  return c::give(module, [&] {
    const kiln::Client& value = c::required(client, "client")->value;
    const kiln::Request asked = c::request_of(request);
    return on_device(device, [&] { return value.load(asked); });
  });
}

kiln_error* kiln_module_load(const kiln_artifact* artifact, int32_t device, kiln_module** module) {
  return c::give(module, [&] {
    const kiln::Artifact& value = c::required(artifact, "artifact")->value;
    return on_device(device, [&] { return kiln::Module(value); });
  });
}

kiln_error* kiln_module_artifact(const kiln_module* module, kiln_artifact** artifact) {
  return c::give(artifact, [&] { return c::required(module, "module")->value.artifact(); });
}

kiln_error* kiln_module_kernel(const kiln_module* module, const char* name, kiln_kernel** kernel) {
  return c::give(kernel, [&] {
    return c::required(module, "module")->value.kernel(name != nullptr ? name : "");
  });
}

kiln_error* kiln_module_variable(const kiln_module* module, const char* name, void** address,
                                 size_t* size) {
  return c::guarded([&] {
    const auto variable = c::required(module, "module")->value.variable(c::required(name, "name"));
    if (address != nullptr) *address = variable.address;
    if (size != nullptr) *size = variable.size;
  });
}

kiln_error* kiln_module_write(const kiln_module* module, const char* name, const void* bytes,
                              size_t size) {
  return c::guarded([&] {
    c::required(module, "module")
        ->value.write(c::required(name, "name"), c::required(bytes, "bytes"), size);
  });
}

kiln_error* kiln_module_read(const kiln_module* module, const char* name, void* bytes,
                             size_t size) {
  return c::guarded([&] {
    c::required(module, "module")
        ->value.read(c::required(name, "name"), c::required(bytes, "bytes"), size);
  });
}

void kiln_module_free(kiln_module* module) {
  c::release(module);
}

kiln_error* kiln_kernel_launch(const kiln_kernel* kernel, const kiln_launch_config* config,
                               const kiln_argument* arguments, size_t count) {
  return c::guarded([&] {
    using kiln::detail::Argument;
    const kiln::Kernel& value = c::required(kernel, "kernel")->value;
    // NOLINTNEXTLINE(*-member-init)
    alignas(Argument) std::array<std::byte, 64 * (sizeof(Argument) + sizeof(void*))> stack;
    std::pmr::monotonic_buffer_resource memory(stack.data(), stack.size(),
                                               std::pmr::new_delete_resource());
    std::pmr::vector<Argument> types(&memory);
    std::pmr::vector<const void*> pointers(&memory);
    types.reserve(count);
    pointers.reserve(count);
    for (const kiln_argument& argument : c::array_of(arguments, count, "arguments")) {
      if (argument.value == nullptr)
        c::refuse("`arguments[", types.size(), "].value` is null. It must point to the argument.");
      if (argument.kind > KILN_KIND_BFLOAT16)
        c::refuse("`arguments[", types.size(), "].kind` is no KILN_KIND.");
      types.push_back({argument.size, static_cast<kiln::ValueKind>(argument.kind)});
      pointers.push_back(argument.value);
    }
    kiln::detail::Access::check_arguments(value, types.data(), count);
    value.launch_pointers(c::config_of(config), pointers.data());
  });
}

kiln_error* kiln_kernel_occupancy(const kiln_kernel* kernel, const kiln_launch_config* config,
                                  kiln_occupancy* occupancy) {
  return c::guarded([&] {
    const auto found = c::required(kernel, "kernel")->value.occupancy(c::config_of(config));
    c::fill(occupancy, {0, found.blocks_per_multiprocessor, found.resident_blocks}, "occupancy");
  });
}

kiln_error* kiln_kernel_describe(const kiln_kernel* kernel, kiln_kernel_info* info) {
  return c::guarded(
      [&] { c::fill(info, c::info_of(c::required(kernel, "kernel")->value.info()), "info"); });
}

kiln_error* kiln_kernel_artifact(const kiln_kernel* kernel, kiln_artifact** artifact) {
  return c::give(artifact, [&] { return c::required(kernel, "kernel")->value.artifact(); });
}

kiln_error* kiln_kernel_function(const kiln_kernel* kernel, CUfunc_st** function) {
  return c::guarded([&] {
    *c::required(function, "function") = c::required(kernel, "kernel")->value.function();
  });
}

void kiln_kernel_free(kiln_kernel* kernel) {
  c::release(kernel);
}
