#include <iostream>
#include <map>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "client/cli/commands.hpp"
#include "client/cli/output.hpp"
#include "proto/values/features.hpp"

namespace kiln::cli {

void list(const Invocation& invocation) {
  const Listing listing = Client(invocation.client).list();
  for (const std::string& problem : listing.problems) print_message(problem);

  Json kernels = Json::array();
  std::vector<std::vector<std::string>> rows = {
      {"NAME", "LIBRARY", "PARAMETERS", "VARIANTS", "DESCRIPTION"}};
  for (const LibraryKernel& kernel : listing.kernels) {
    kernels.push_back({{"name", kernel.name},
                       {"library", kernel.library},
                       {"variants", kernel.variants},
                       {"parameters", std::map(kernel.parameters.begin(), kernel.parameters.end())},
                       {"description", kernel.description}});
    std::vector<std::string> parameters;
    parameters.reserve(kernel.parameters.size());
    for (const auto& [name, values] : kernel.parameters) parameters.push_back(name);
    rows.push_back({kernel.name, kernel.library, join(parameters, ", "),
                    join(kernel.variants, ", "), kernel.description});
  }
  if (invocation.json) {
    print({{"kernels", kernels}, {"problems", listing.problems}});
  } else {
    print_table(rows);
  }
}

void features(const Invocation& invocation, const Request& request) {
  const TargetFeatures reply = Client(invocation.client).features(request.target, request.without);
  if (invocation.json) {
    Json states = Json::object();
    for (const auto& [name, on] : reply.features) states[name] = on;
    print({{"target", reply.target}, {"features", states}});
    return;
  }

  std::vector<std::vector<std::string>> rows = {{"FEATURE", reply.target, "MACRO", "TARGETS"}};
  const auto known = proto::all_features();
  for (const auto& [name, on] : reply.features) {
    auto& row = rows.emplace_back(std::vector<std::string>{name, on ? "yes" : "no"});
    // A newer daemon may know more features than this program.
    const auto feature = std::ranges::find(known, name, &proto::Feature::name);
    if (feature != known.end()) row.insert(row.end(), {feature->macro(), feature->targets()});
  }
  print_table(rows);
}

}  // namespace kiln::cli
