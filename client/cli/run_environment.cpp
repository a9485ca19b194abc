#include "client/cli/run_environment.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include <nlohmann/json.hpp>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "client/cli/output.hpp"
#include "client/internal/internal.hpp"
#include "client/interpose/audit/wrapped.hpp"

namespace kiln::cli {

std::map<std::string, std::string> variables_for_run(const Invocation& invocation) {
  const std::string folder = absolute_path(concat(folder_of(executable_path()), "/../lib/kiln"));
  const std::string audit = join_path(folder, "libkiln-audit.so");
  for (const std::string& library : {audit, join_path(folder, "libkiln-run.so")}) {
    if (::access(library.c_str(), R_OK) != 0) throw system_error("Cannot read " + library);
  }
  if (audit.find_first_of(":$") != std::string::npos) {
    throw Error(ErrorCode::invalid_argument, concat("LD_AUDIT cannot name ", audit,
                                                    ". Install Kiln under a path with no : or $."));
  }

  // Two copies of Kiln would each serve every compile.
  std::vector<std::string> auditors = split(environment("LD_AUDIT"), ':');
  std::erase_if(auditors,
                [](const std::string& each) { return each.ends_with("/libkiln-audit.so"); });
  auditors.push_back(audit);

  constexpr std::string_view spare = interpose::spare_storage_tunable;
  std::vector<std::string> tunables = split(environment("GLIBC_TUNABLES"), ':');
  if (std::ranges::none_of(tunables,
                           [&](const std::string& each) { return each.starts_with(spare); }))
    tunables.push_back(concat(spare, 65536));

  std::map<std::string, std::string> variables = {{"LD_AUDIT", join(auditors, ":")},
                                                  {"GLIBC_TUNABLES", join(tunables, ":")}};
  // The program may change its working folder.
  for (const char* name : {"KILN_BUNDLE", "KILN_CACHE_DIR", "KILN_LIBRARY", "KILN_RECORD",
                           "KILN_SOCKET", "KILN_TOOLKIT"}) {
    std::vector<std::string> paths = split(environment(name), ':');
    if (std::ranges::all_of(paths, [](const std::string& path) { return path.starts_with('/'); }))
      continue;
    const bool is_list = matches_any(name, "KILN_BUNDLE KILN_LIBRARY KILN_TOOLKIT");
    if (!is_list) paths = {environment(name)};
    for (std::string& path : paths) path = std::filesystem::absolute(path);
    variables[name] = join(paths, ":");
  }
  if (!invocation.client.socket.empty())
    variables["KILN_SOCKET"] = client::internal::socket_of(invocation.client);
  return variables;
}

void print_environment(const Invocation& invocation) {
  auto variables = variables_for_run(invocation);
  if (invocation.json) return print(variables);
  for (auto& [name, value] : variables) {
    replace_all(value, "'", R"('\'')");
    std::cout << "export " << name << "='" << value << "'\n";
  }
}

}  // namespace kiln::cli
