#include "server/worker/tools/nvrtc.hpp"

#include <elf.h>
#include <link.h>

#include <cstring>
#include <memory>

#include <kiln/error.hpp>

#include "base/shared_library.hpp"
#include "base/text.hpp"

namespace kiln::server {
namespace {

// Values of nvrtcResult.
constexpr int success = 0;
constexpr int out_of_memory = 1;
constexpr int invalid_option = 5;
constexpr int compilation_failed = 6;

void* open_library(const std::string& path) {
  void* handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Error(ErrorCode::internal, ::dlerror());
  return handle;
}

std::string find_build_id(std::span<const std::uint8_t> notes) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    Elf64_Nhdr note{};
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t start = sizeof note + padded(note.n_namesz);
    const std::size_t end = start + padded(note.n_descsz);
    if (end > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID) return to_hex(notes.subspan(start, note.n_descsz));
    notes = notes.subspan(end);
  }
  return {};
}

}  // namespace

Nvrtc::Nvrtc(const std::string& library, const std::string& builtins) {
  // NVRTC opens its builtins by bare name, which finds them only if they are loaded already.
  open_library(builtins);
  library_ = open_library(library);

  const auto require = [&](const char* name, auto*& function) {
    if (bind_symbol(library_, name, function)) return;
    throw Error(ErrorCode::internal, concat(library, " is too old: it has no ", name));
  };
  require("nvrtcVersion", version_);
  require("nvrtcGetNumSupportedArchs", count_architectures_);
  require("nvrtcGetSupportedArchs", list_architectures_);
  require("nvrtcCreateProgram", create_);
  require("nvrtcDestroyProgram", destroy_);
  require("nvrtcAddNameExpression", add_expression_);
  require("nvrtcGetLoweredName", lowered_name_);
  require("nvrtcCompileProgram", compile_);
  require("nvrtcGetErrorString", describe_result_);
  require("nvrtcGetProgramLogSize", log_size_);
  require("nvrtcGetProgramLog", log_);
  require("nvrtcGetCUBINSize", cubin_size_);
  require("nvrtcGetCUBIN", cubin_);
  require("nvrtcGetPTXSize", ptx_size_);
  require("nvrtcGetPTX", ptx_);
  if (bind_symbol(library_, "nvrtcSetPCHHeapSize", set_header_heap_)) {
    require("nvrtcGetPCHCreateStatus", header_status_);
  }
}

int Nvrtc::version() const {
  int major = 0;
  int minor = 0;
  version_(&major, &minor);
  return major * 1000 + minor * 10;
}

std::string Nvrtc::build_id() const {
  struct Search {
    link_map* library = nullptr;
    std::string id;
  } search;
  if (::dlinfo(library_, RTLD_DI_LINKMAP, static_cast<void*>(&search.library)) != 0) return {};

  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* data) {
    auto& state = *static_cast<Search*>(data);
    if (object->dlpi_addr != state.library->l_addr) return 0;
    for (const Elf64_Phdr& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_NOTE || !state.id.empty()) continue;
      const auto address = object->dlpi_addr + segment.p_vaddr;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
      const auto* notes = reinterpret_cast<const std::uint8_t*>(address);
      state.id = find_build_id({notes, segment.p_memsz});
    }
    return 1;
  };
  ::dl_iterate_phdr(visit, &search);
  return search.id;
}

std::vector<int> Nvrtc::capabilities() const {
  int count = 0;
  count_architectures_(&count);
  std::vector<int> list(static_cast<std::size_t>(count));
  list_architectures_(list.data());
  return list;
}

void Nvrtc::reserve_header_heap() const {
  if (precompiles()) set_header_heap_(header_heap_bytes);
}

std::vector<std::string> Nvrtc::own_options() const {
  if (version() < 12090) return {};
  return {"--no-cache",         // Else NVRTC loads the driver, for the driver's cache.
          "--frandom-seed=1"};  // Else names in anonymous namespaces differ by process.
}

Nvrtc::Output Nvrtc::compile(const std::string& source, const std::string& name,
                             std::span<const std::string> options,
                             std::span<const std::string> expressions) const {
  const auto check = [&](int result) {
    if (result != success) throw Error(ErrorCode::internal, describe_result_(result));
  };
  Program* program = nullptr;
  check(create_(&program, source.c_str(), name.c_str(), 0, nullptr, nullptr));
  const std::unique_ptr<Program*, decltype(destroy_)> owner(&program, destroy_);
  for (const std::string& expression : expressions)
    check(add_expression_(program, expression.c_str()));

  const std::vector<std::string> own = own_options();
  std::vector<const char*> words;
  words.reserve(own.size() + options.size());
  for (const std::string& option : own) words.push_back(option.c_str());
  for (const std::string& option : options) words.push_back(option.c_str());
  const int result = compile_(program, static_cast<int>(words.size()), words.data());

  Output output;
  orders::OutputsT& outputs = output.outputs;
  outputs.succeeded = result == success;
  output.out_of_memory = result == out_of_memory;
  output.pch_created = precompiles() && header_status_(program) == success;
  outputs.log = fetch(program, log_size_, log_);
  std::erase(outputs.log, '\0');
  outputs.ptx = fetch(program, ptx_size_, ptx_);  // It is there too if only ptxas failed.
  if (outputs.ptx.ends_with('\0')) outputs.ptx.pop_back();
  if (!outputs.succeeded) {
    const bool blames_request = result == compilation_failed || result == invalid_option;
    if (!blames_request && !output.out_of_memory && outputs.log.empty()) check(result);
    return output;
  }

  outputs.cubin = fetch(program, cubin_size_, cubin_);
  for (const std::string& expression : expressions) {
    const char* symbol = nullptr;
    lowered_name_(program, expression.c_str(), &symbol);
    outputs.symbols.emplace_back(symbol != nullptr ? symbol : "");
  }
  return output;
}

std::string Nvrtc::fetch(Program* program, GetSize* get_size, GetBytes* get_bytes) {
  std::size_t size = 0;
  if (get_size(program, &size) != success || size == 0) return {};
  std::string bytes(size, '\0');
  return get_bytes(program, bytes.data()) == success ? bytes : "";
}

}  // namespace kiln::server
