// The functions of <kiln/kiln.h> that need no GPU.

#include "client/c/structs.hpp"

namespace c = kiln::c;
using kiln::Source;

const char* kiln_version() {
  return KILN_RELEASE;
}

kiln_error* kiln_source_library(const char* name, kiln_source** source) {
  return c::give(source, [&] { return Source::library(c::required(name, "name")); });
}

kiln_error* kiln_source_file(const char* path, kiln_source** source) {
  return c::give(source, [&] { return Source::file(c::required(path, "path")); });
}

kiln_error* kiln_source_text(const char* code, const char* name, kiln_source** source) {
  return c::give(source, [&] {
    c::required(code, "code");
    return name != nullptr ? Source::text(code, name) : Source::text(code);
  });
}

kiln_error* kiln_source_object(const void* bytes, size_t size, const char* name,
                               kiln_source** source) {
  return c::give(source, [&] {
    std::string code(static_cast<const char*>(c::required(bytes, "bytes")), size);
    return name != nullptr ? Source::object(std::move(code), name)
                           : Source::object(std::move(code));
  });
}

kiln_error* kiln_source_with_header(const kiln_source* source, const char* name, const char* code,
                                    kiln_source** copy) {
  return c::give(copy, [&] {
    return c::required(source, "source")
        ->value.with_header(c::required(name, "name"), c::required(code, "code"));
  });
}

kiln_error* kiln_source_snapshot(const kiln_source* source, const kiln_strings* include_dirs,
                                 kiln_source** copy) {
  return c::give(copy, [&] {
    const kiln_strings folders = include_dirs != nullptr ? *include_dirs : kiln_strings{};
    return c::required(source, "source")->value.snapshot(c::strings_of(folders, "include_dirs"));
  });
}

void kiln_source_free(kiln_source* source) {
  c::release(source);
}

kiln_error* kiln_client_open(const kiln_client_options* options, kiln_client** client) {
  return c::give(client, [&] { return kiln::Client(c::options_of(options)); });
}

kiln_error* kiln_client_compile(const kiln_client* client, const kiln_request* request,
                                kiln_artifact** artifact) {
  return c::give(artifact, [&] {
    return c::required(client, "client")->value.compile(c::request_of(request));
  });
}

void kiln_client_free(kiln_client* client) {
  c::release(client);
}

kiln_artifact::kiln_artifact(kiln::Artifact artifact) : value(std::move(artifact)) {
  for (const std::string& note : value.notes()) notes.push_back(note.c_str());
  for (const std::string& feature : value.features()) features.push_back(feature.c_str());
  for (const auto& kernel : value.kernels()) kernels.push_back(kernel.name.c_str());
  for (const auto& variable : value.variables()) variables.push_back(variable.name.c_str());
}

kiln_error* kiln_artifact_describe(const kiln_artifact* artifact, kiln_artifact_info* info) {
  return c::guarded([&] {
    const kiln::Artifact& value = c::required(artifact, "artifact")->value;
    const auto list = [](const auto& items) { return kiln_strings{items.data(), items.size()}; };
    c::fill(info,
            {.size = 0,
             .code = value.code().data(),
             .code_size = value.code().size(),
             .format = static_cast<uint32_t>(value.format()),
             .origin = static_cast<uint32_t>(value.origin()),
             .target = value.target().c_str(),
             .toolchain = value.toolchain().c_str(),
             .compiler = value.compiler().c_str(),
             .key = value.key().c_str(),
             .variant = value.variant().c_str(),
             .log = value.log().c_str(),
             .notes = list(artifact->notes),
             .features = list(artifact->features),
             .kernels = list(artifact->kernels),
             .variables = list(artifact->variables)},
            "info");
  });
}

kiln_error* kiln_artifact_describe_kernel(const kiln_artifact* artifact, size_t index,
                                          kiln_kernel_info* info) {
  return c::guarded([&] {
    const auto& kernels = c::required(artifact, "artifact")->value.kernels();
    if (index >= kernels.size())
      c::refuse("`index` is ", index, ", but the number of kernels is ", kernels.size(), ".");
    c::fill(info, c::info_of(kernels[index]), "info");
  });
}

void kiln_artifact_free(kiln_artifact* artifact) {
  c::release(artifact);
}
