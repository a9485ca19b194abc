#include "server/daemon/resolve/recipe.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "server/daemon/resolve/host_flags.hpp"
#include "server/daemon/resolve/options.hpp"

namespace kiln::server {
namespace {

std::vector<std::string> checked_expressions(const std::vector<std::string>& expressions) {
  std::vector<std::string> distinct;
  std::set<std::string_view> seen;
  for (const std::string& expression : expressions) {
    if (expression.empty() || expression.find('\n') != std::string::npos ||
        printable(expression) != expression) {
      throw Error(ErrorCode::invalid_argument,
                  concat("'", expression,
                         "' cannot name a kernel: write it on one line, like scale<float>."));
    }
    if (seen.insert(expression).second) distinct.push_back(expression);
  }
  return distinct;
}

const Variant& pick_variant(const std::string& name, const Recipe& recipe, const Job& job) {
  std::string lacks;
  for (const Variant& variant : recipe.variants) {
    std::vector<std::string> absent;
    for (const std::string& need : variant.needs) {
      const proto::Feature& feature = proto::feature_named(need);
      if (job.features.has(feature)) continue;
      absent.push_back(
          concat(need, " (", feature.is_on(job.target) ? "turned off" : feature.targets(), ")"));
    }
    if (absent.empty()) return variant;
    lacks += concat("\n  ", variant.name.empty() ? name : variant.name, " needs ",
                    join(absent, " and "));
  }
  throw Error(ErrorCode::unsupported_target,
              concat("No variant of ", name, " can be built for ", job.target.name(), ":", lacks));
}

// A parameter goes into the entry if any variant's entry names it, and else becomes a macro.
void apply_parameters(const Recipe& recipe, std::string& entry, std::vector<std::string>& defines) {
  for (const Parameter& parameter : recipe.parameters) {
    std::string value = parameter.fallback;
    std::erase_if(defines, [&](const std::string& define) {
      if (define != parameter.name && !define.starts_with(parameter.name + '=')) return false;
      value = define == parameter.name ? "1" : define.substr(parameter.name.size() + 1);
      return true;
    });

    const std::string placeholder = concat("${", parameter.name, "}");
    const auto names_it = [&](const Variant& variant) {
      return variant.entry.find(placeholder) != std::string::npos;
    };
    if (std::ranges::none_of(recipe.variants, names_it))
      defines.push_back(concat(parameter.name, '=', value));
    for (std::size_t at = entry.find(placeholder); at != std::string::npos;
         at = entry.find(placeholder, at + value.size())) {
      entry.replace(at, placeholder.size(), value);
    }
  }
}

// `preferred` is the manifest's compiler, which counts unless the request names one.
Switches switches_of(const proto::CompileRequest& request, proto::Compiler preferred) {
  using enum proto::Compiler;
  if (request.compiler > nvcc)
    throw Error(ErrorCode::protocol,
                "This daemon does not know that compiler; it may be older than the client.");
  const proto::Compiler compiler = request.compiler == automatic ? preferred : request.compiler;
  if (request.strict && compiler == nvcc) {
    throw Error(ErrorCode::invalid_argument,
                "--strict is NVRTC's own dialect, so it cannot be used with nvcc. Leave out one of "
                "the two.");
  }
  return {.compiler = compiler,
          .strict = request.strict,
          .prune = request.prune,
          .own_cccl = request.own_cccl};
}

void set_options(Resolved& resolved, std::span<const std::string> defines,
                 std::vector<std::string> flags) {
  if (!resolved.job.switches.strict) {
    HostFlags host = take_host_flags(flags);
    resolved.notes = host.notes(resolved.job.target.name());
    resolved.job.host_options = std::move(host.for_preprocessor);
  }
  resolved.job.options = allowed_options(defines, flags);
}

}  // namespace

void Resolved::settle_places() {
  if (!proto::has_debug_information(job.options)) {
    job.sources.places.clear();
  } else if (gatherer) {
    job.sources.places = gatherer->tree_folders();
  }
}

bool Resolved::add_existing(std::span<const std::string> missing) {
  if (!gatherer || !gatherer->add_existing(missing)) return false;
  job.sources = gatherer->sources();
  return true;
}

Resolved resolve_sources(const proto::CompileRequest& request, const proto::Target& target,
                         const proto::FeatureSet& features) {
  Resolved resolved;
  resolved.job = {.sources = request.sources.value_or(proto::SourceSet()),
                  .kernels = checked_expressions(request.kernels),
                  .options = {},
                  .target = target,
                  .features = features,
                  .switches = switches_of(request, proto::Compiler::automatic)};
  set_options(resolved, request.defines, request.flags);
  resolved.job.sources.validate();
  return resolved;
}

NamedRecipe NamedRecipe::from(LibraryName name, const std::string& origin) {
  Manifest manifest = Manifest::parse(name.manifest->text(), origin);
  const auto listed = manifest.recipes.find(name.kernel);
  Recipe recipe =
      listed != manifest.recipes.end() ? std::move(listed->second) : Recipe::plain(name.kernel);
  return {.name = std::move(name), .recipe = std::move(recipe)};
}

Resolved NamedRecipe::resolve(const proto::CompileRequest& request, const proto::Target& target,
                              const proto::FeatureSet& features) const {
  Resolved resolved;
  Job& job = resolved.job;
  job.target = target;
  job.features = features;
  Variant variant = pick_variant(request.name, recipe, job);
  std::vector<std::string> defines = request.defines;
  apply_parameters(recipe, variant.entry, defines);
  variant.flags.insert(variant.flags.end(), request.flags.begin(), request.flags.end());

  job.kernels = checked_expressions(request.kernels.empty() && !variant.entry.empty()
                                        ? std::vector{variant.entry}
                                        : request.kernels);
  job.switches = switches_of(request, variant.compiler);
  set_options(resolved, defines, std::move(variant.flags));
  resolved.name = name;
  resolved.variant = variant.name;
  resolved.source = variant.source;
  resolved.source_position = variant.source_position;
  // The defaults describe the entry, and need not suit another kernel in its file.
  if (request.kernels.empty() || variant.entry.empty()) resolved.launch = variant.launch;
  return resolved;
}

LibraryKernel NamedRecipe::describe() const {
  LibraryKernel kernel{.name = name.kernel,
                       .library = name.library,
                       .description = printable(recipe.description),
                       .variants = {}};
  for (const Variant& variant : recipe.variants) {
    if (!variant.name.empty()) kernel.variants.push_back(variant.name);
    kernel.requirements.push_back(variant.needs);
  }
  for (const Parameter& parameter : recipe.parameters) {
    auto& values = kernel.parameters.emplace_back(parameter.name, parameter.values).second;
    if (std::ranges::find(values, parameter.fallback) == values.end())
      values.insert(values.begin(), parameter.fallback);
  }
  return kernel;
}

}  // namespace kiln::server
