#include "tests/support/raw_nvrtc.hpp"

#include <elf.h>

#include <stdexcept>

#include "proto/wire/endpoint.hpp"
#include "server/worker/nvrtc.hpp"

namespace kiln::test {
namespace {

template <class T>
T load(std::string_view bytes, std::size_t offset) {
  T value{};
  bytes.substr(offset).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

}  // namespace

server::Toolkit first_toolkit() {
  std::vector<std::string> prefixes = proto::paths_in_environment("KILN_TOOLKIT");
  for (std::string& prefix : server::usual_prefixes()) prefixes.push_back(std::move(prefix));
  return server::find_toolkits(prefixes).at(0);
}

std::string compile_with_raw_nvrtc(const std::string& source, const std::string& target,
                                   std::vector<std::string> options) {
  static const server::Toolkit toolkit = first_toolkit();
  static const server::Nvrtc nvrtc(toolkit.nvrtc, toolkit.builtins);
  options.push_back("--gpu-architecture=" + target);
  for (const std::string& dir : toolkit.include_dirs) options.push_back("--include-path=" + dir);
  server::Nvrtc::Output output = nvrtc.compile(source, "source.cu", options);
  if (!output.succeeded) throw std::runtime_error(output.log);
  return std::move(output.cubin);
}

std::map<std::string, std::string> instructions_of(std::string_view cubin) {
  const auto file = load<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](std::size_t index) {
    return load<Elf64_Shdr>(cubin, file.e_shoff + (index * sizeof(Elf64_Shdr)));
  };
  std::map<std::string, std::string> functions;
  for (std::size_t i = 0; i < file.e_shnum; ++i) {
    const Elf64_Shdr code = section(i);
    const std::string_view name = cubin.substr(section(file.e_shstrndx).sh_offset + code.sh_name);
    if (!name.starts_with(".text.")) continue;
    functions.emplace(name.substr(0, name.find('\0')), cubin.substr(code.sh_offset, code.sh_size));
  }
  if (functions.empty()) throw std::runtime_error("The cubin has no code");
  return functions;
}

}  // namespace kiln::test
