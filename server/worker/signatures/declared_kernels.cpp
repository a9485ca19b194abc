#include "server/worker/signatures/declared_kernels.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "proto/worker/channel.hpp"
#include "server/worker/signatures/kernel_declarations.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t max_kernels = 64;
constexpr std::size_t max_parameter_bytes = 300;
constexpr std::size_t max_file_bytes = std::size_t{1} << 20U;

void scan(std::string_view text, proto::DeclaredKernels& kernels) {
  if (text.size() > max_file_bytes || !proto::last_chance_of("__global__", text)) return;
  const TokenizedFile file(text);
  for (const KernelDeclaration& one : kernel_declarations(file)) {
    if (one.specialises) continue;
    const std::string parameters = one.parameters.spelled();
    auto kernel = std::make_unique<orders::DeclaredKernelT>();
    kernel->name = printable(one.scope + one.name);
    kernel->parameters = parameters.size() <= max_parameter_bytes ? printable(parameters) : "(...)";
    kernel->is_template = one.is_template;
    const auto is_same = [&](const auto& other) {
      return other->name == kernel->name && other->parameters == kernel->parameters;
    };
    if (kernels.size() < max_kernels && std::ranges::none_of(kernels, is_same))
      kernels.push_back(std::move(kernel));
  }
}

}  // namespace

proto::DeclaredKernels declared_kernels(const proto::SourceSet& sources) {
  proto::DeclaredKernels kernels;
  const proto::Contents& main = sources.main_contents();
  scan(main.text(), kernels);
  for (const auto& [path, entry] : sources.entries) {
    if (entry.contents && entry.contents.get() != &main) scan(entry.contents->text(), kernels);
  }
  return kernels;
}

}  // namespace kiln::server
