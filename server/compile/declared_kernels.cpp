#include "server/compile/declared_kernels.hpp"

#include <algorithm>

#include "proto/text.hpp"
#include "server/adapt/declarations.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t most_kernels = 64;
constexpr std::size_t most_parameter_bytes = 300;
constexpr std::size_t most_file_bytes = std::size_t{1} << 20U;  // This runs outside any limit.

void scan(std::string_view text, std::vector<DeclaredKernel>& kernels) {
  if (text.size() > most_file_bytes || !proto::last_chance_of("__global__", text)) return;
  MacroBodies macros;
  const PlainTokens file = plain_tokens(text, macros);
  for (const Declaration& one : declarations_in(file, Vocabulary(macros))) {
    if (!one.kernel || one.parameters == 0 || one.specialises) continue;
    const std::size_t count = file.tokens[one.parameters].partner + 1 - one.parameters;
    const std::string parameters = spelled(Tokens(file.tokens).subspan(one.parameters, count));
    DeclaredKernel kernel{.name = proto::printable(one.scope + one.name),
                          .parameters = parameters.size() <= most_parameter_bytes
                                            ? proto::printable(parameters)
                                            : "(...)",
                          .is_template = one.is_template};
    if (kernels.size() < most_kernels && std::ranges::find(kernels, kernel) == kernels.end())
      kernels.push_back(std::move(kernel));
  }
}

}  // namespace

std::vector<DeclaredKernel> declared_kernels(const proto::SourceSet& sources) {
  std::vector<DeclaredKernel> kernels;
  const proto::Contents& main = sources.main_contents();
  scan(main.text(), kernels);
  for (const auto& [path, entry] : sources.entries) {
    if (entry.contents && entry.contents.get() != &main) scan(entry.contents->text(), kernels);
  }
  return kernels;
}

}  // namespace kiln::server
