#include "tests/fake_driver/libcuda/machine.hpp"

#include <elf.h>

#include <algorithm>
#include <cstdlib>
#include <span>
#include <sstream>

namespace kiln::fake {
namespace {

std::string setting(const char* name, const char* fallback = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

Machine from_environment() {
  Machine made{.gpus = {}, .version = std::stoi(setting("FAKE_CUDA_VERSION", "13000"))};
  std::istringstream gpus(setting("FAKE_CUDA_GPUS"));
  for (int capability = 0; gpus >> capability;) made.gpus.push_back(capability);
  if (setting("CUDA_DEVICE_ORDER") == "PCI_BUS_ID") std::ranges::reverse(made.gpus);
  if (const std::string visible = setting("CUDA_VISIBLE_DEVICES", "all"); visible != "all") {
    made.gpus =
        visible.empty() ? std::vector<int>() : std::vector{made.gpus.at(std::stoul(visible))};
  }
  const std::string init = setting("FAKE_CUDA_INIT");
  made.init_crashes = init == "crash";
  if (!init.empty() && !made.init_crashes)
    made.failures["cuInit"] = static_cast<CUresult>(std::stoi(init));
  if (const std::string launch = setting("FAKE_CUDA_LAUNCH"); !launch.empty())
    made.failures["cuLaunchKernelEx"] = static_cast<CUresult>(std::stoi(launch));
  made.stores = static_cast<unsigned>(std::stoul(setting("FAKE_CUDA_STORES", "0")));
  return made;
}

template <class T>
std::span<const T> table(const char* start, std::size_t bytes) {
  return {reinterpret_cast<const T*>(start), bytes / sizeof(T)};
}

CUmod_st read_cubin(const char* image) {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
  // Version 8 of NVIDIA's ELF ABI moved the capability up by a byte.
  const unsigned shift = header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0;
  CUmod_st module{.capability = static_cast<int>(header.e_flags >> shift & 0xffU)};

  const auto sections =
      table<Elf64_Shdr>(image + header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const auto symbols = std::ranges::find(sections, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  const char* names = image + sections[symbols->sh_link].sh_offset;
  for (const Elf64_Sym& symbol : table<Elf64_Sym>(image + symbols->sh_offset, symbols->sh_size)) {
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
      module.functions.try_emplace(names + symbol.st_name);
    } else if (symbol.st_size > 0) {
      module.variables[names + symbol.st_name].resize(symbol.st_size);
    }
  }
  return module;
}

CUmod_st read_ptx(const char* image) {
  CUmod_st module{.is_ptx = true};
  std::istringstream words(image);
  for (std::string word, previous; words >> word; previous = word) {
    if (previous == ".target") module.capability = std::stoi(word.substr(word.find('_') + 1));
    if (previous == ".entry") module.functions.try_emplace(word.substr(0, word.find('(')));
  }
  return module;
}

}  // namespace

int Machine::count(std::string_view function) const {
  return static_cast<int>(std::ranges::count(calls, function));
}

int Machine::loaded_modules() const {
  return static_cast<int>(std::ranges::count_if(modules, &CUmod_st::loaded));
}

void Machine::destroy_graph(std::uint64_t capture_id) {
  for (CUuserObject owner : graphs.at(capture_id).objects) {
    if (--owner->references == 0) owner->destroy(owner->object);
  }
  graphs.erase(capture_id);
}

Machine& machine() {
  static Machine instance = from_environment();
  return instance;
}

std::vector<CUcontext>& context_stack() {
  thread_local std::vector<CUcontext> stack;
  return stack;
}

CUmod_st read_image(const void* image) {
  const char* bytes = static_cast<const char*>(image);
  return std::string_view(bytes).starts_with(ELFMAG) ? read_cubin(bytes) : read_ptx(bytes);
}

}  // namespace kiln::fake
