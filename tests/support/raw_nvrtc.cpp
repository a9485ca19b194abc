#include "tests/support/raw_nvrtc.hpp"

#include <elf.h>

#include <algorithm>
#include <stdexcept>

#include "proto/values/target.hpp"
#include "proto/wire/endpoint.hpp"
#include "server/worker/tools/nvrtc.hpp"

namespace kiln::test {
namespace {

template <class T>
T load(std::string_view bytes, std::size_t offset) {
  T value{};
  bytes.substr(offset).copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::vector<server::Toolkit> all_toolkits() {
  std::vector<std::string> prefixes = proto::paths_in_environment("KILN_TOOLKIT");
  for (std::string& prefix : server::usual_prefixes()) prefixes.push_back(std::move(prefix));
  return server::find_toolkits(prefixes);
}

}  // namespace

server::Toolkit first_toolkit() {
  return all_toolkits().at(0);
}

RawOutput raw_nvrtc_output(const std::string& source, const std::string& target,
                           std::vector<std::string> options) {
  static const std::vector<server::Toolkit> toolkits = all_toolkits();
  for (const server::Toolkit& toolkit : toolkits) {
    const server::Nvrtc nvrtc(toolkit.nvrtc, toolkit.builtins);
    if (std::ranges::count(nvrtc.capabilities(), proto::Target::parse(target).capability) == 0)
      continue;
    options.push_back("--gpu-architecture=" + target);
    for (const std::string& dir : toolkit.include_dirs) options.push_back("--include-path=" + dir);
    std::ranges::move(nvrtc.own_options(), std::back_inserter(options));
    orders::OutputsT output =
        nvrtc.outputs_of(nvrtc.call({.source = source, .name = "source.cu"}, options));
    if (!output.succeeded) throw std::runtime_error(output.log);
    return {.cubin = std::move(output.cubin), .ptx = std::move(output.ptx)};
  }
  throw std::runtime_error("No toolkit compiles for " + target);
}

std::string compile_with_raw_nvrtc(const std::string& source, const std::string& target,
                                   std::vector<std::string> options) {
  return raw_nvrtc_output(source, target, std::move(options)).cubin;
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
