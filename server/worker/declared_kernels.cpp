#include "server/worker/declared_kernels.hpp"

#include <algorithm>

#include "proto/text.hpp"
#include "server/worker/kernel_declarations.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t most_kernels = 64;
constexpr std::size_t most_parameter_bytes = 300;
constexpr std::size_t most_file_bytes = std::size_t{1} << 20U;

void scan(std::string_view text, DeclaredKernels& kernels) {
  if (text.size() > most_file_bytes || !proto::last_chance_of("__global__", text)) return;
  const TokenizedFile file(text);
  for (const KernelDeclaration& one : kernel_declarations(file)) {
    if (one.specialises) continue;
    const std::string parameters = one.parameters.spelled();
    auto kernel = std::make_unique<orders::DeclaredKernelT>();
    kernel->name = proto::printable(one.scope + one.name);
    kernel->parameters =
        parameters.size() <= most_parameter_bytes ? proto::printable(parameters) : "(...)";
    kernel->is_template = one.is_template;
    const auto is_same = [&](const auto& other) {
      return other->name == kernel->name && other->parameters == kernel->parameters;
    };
    if (kernels.size() < most_kernels && std::ranges::none_of(kernels, is_same))
      kernels.push_back(std::move(kernel));
  }
}

}  // namespace

DeclaredKernels declared_kernels(const proto::SourceSet& sources) {
  DeclaredKernels kernels;
  const proto::Contents& main = sources.main_contents();
  scan(main.text(), kernels);
  for (const auto& [path, entry] : sources.entries) {
    if (entry.contents && entry.contents.get() != &main) scan(entry.contents->text(), kernels);
  }
  return kernels;
}

}  // namespace kiln::server
