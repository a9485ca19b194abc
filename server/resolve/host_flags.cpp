#include "server/resolve/host_flags.hpp"

#include <algorithm>

namespace kiln::server {
namespace {

using Names = std::initializer_list<std::string_view>;

bool is_among(std::string_view name, Names names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_switch(std::string_view word) {
  return is_among(word, {"-g",
                         "--debug",
                         "-m64",
                         "-c",
                         "--compile",
                         "-cubin",
                         "--cubin",
                         "-shared",
                         "--shared",
                         "--expt-relaxed-constexpr",
                         "-expt-relaxed-constexpr",
                         "--extended-lambda",
                         "-extended-lambda",
                         "--expt-extended-lambda",
                         "-expt-extended-lambda",
                         "-Wno-deprecated-gpu-targets",
                         "-forward-unknown-to-host-compiler",
                         "--forward-unknown-to-host-compiler",
                         "-allow-unsupported-compiler",
                         "--allow-unsupported-compiler"});
}

bool takes_a_value(std::string_view name) {
  return is_among(
      name, {"-O", "--optimize", "-Xcompiler", "--compiler-options", "-Xlinker", "--linker-options",
             "-ccbin", "--compiler-bindir", "-cudart", "--cudart", "-t", "--threads", "-l",
             "--library", "-L", "--library-path", "-default-stream", "--default-stream"});
}

// As in -O3, -t0, -L/opt/lib and -lcublas. A misspelt -lineinfo must not pass for a library.
bool has_its_value_attached(std::string_view word) {
  const bool is_number =
      word.size() > 2 && word.find_first_not_of("0123456789", 2) == std::string_view::npos;
  return (is_number && is_among(word.substr(0, 2), {"-O", "-t"})) || word.starts_with("-L") ||
         word.starts_with("-lcu") || word.starts_with("-lnv") ||
         is_among(word, {"-lm", "-ldl", "-lpthread", "-lnccl", "-lstdc++"});
}

}  // namespace

std::vector<std::string> take_host_flags(std::vector<std::string>& flags) {
  std::vector<std::string> taken;
  std::vector<std::string> left;
  for (auto word = flags.begin(); word != flags.end(); ++word) {
    const bool has_next = word + 1 != flags.end();
    if (is_among(*word, {"-Xptxas", "--ptxas-options"}) && has_next) {
      left.push_back(*word);
      left.push_back(*++word);  // An -O3 here is ptxas's.
    } else if (takes_a_value(*word) && has_next) {
      taken.push_back(*word + ' ' + *(word + 1));
      ++word;
    } else {
      const bool is_host =
          is_switch(*word) || has_its_value_attached(*word) ||
          (word->find('=') != std::string::npos && takes_a_value(word->substr(0, word->find('='))));
      (is_host ? taken : left).push_back(*word);
    }
  }
  flags = std::move(left);
  return taken;
}

}  // namespace kiln::server
