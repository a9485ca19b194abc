#include "server/resolve/resolver.hpp"

#include <algorithm>
#include <set>

#include "proto/text.hpp"
#include "server/resolve/options.hpp"

namespace kiln::server {
namespace {

using proto::concat;

std::vector<std::string> checked_expressions(const std::vector<std::string>& expressions) {
  std::vector<std::string> distinct;
  std::set<std::string_view> seen;
  for (const std::string& expression : expressions) {
    if (expression.empty() || expression.find('\n') != std::string::npos ||
        proto::printable(expression) != expression) {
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
                    proto::join(absent, " and "));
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

    const std::string slot = concat("${", parameter.name, "}");
    const auto names_it = [&](const Variant& variant) {
      return variant.entry.find(slot) != std::string::npos;
    };
    if (std::ranges::none_of(recipe.variants, names_it))
      defines.push_back(concat(parameter.name, '=', value));
    for (std::size_t at = entry.find(slot); at != std::string::npos;
         at = entry.find(slot, at + value.size())) {
      entry.replace(at, slot.size(), value);
    }
  }
}

}  // namespace

bool Resolved::add_existing(std::span<const std::string> missing) {
  if (!gatherer || !gatherer->add_existing(missing)) return false;
  job.sources = gatherer->sources();
  return true;
}

Resolver::Resolver(std::span<const std::string> folders, const std::string& builtin) {
  for (const std::string& folder : folders) {
    const bool is_new = std::ranges::find(libraries_, folder, &Library::folder) == libraries_.end();
    if (is_new && folder != builtin) libraries_.emplace_back(folder);
  }
  libraries_.emplace_back(builtin);
  for (Library& library : libraries_) library.refresh(files_);
}

Resolved Resolver::resolve(const proto::CompileRequest& request, const proto::Target& target,
                           const proto::FeatureSet& features) {
  if (request.name.empty() != request.sources.has_value()) {
    throw Error(ErrorCode::invalid_argument,
                "A request needs either a library kernel's name or a source.");
  }
  Resolved resolved;
  Job& job = resolved.job;
  job.target = target;
  job.features = features;

  if (request.sources) {
    request.sources->validate();
    job.sources = *request.sources;
    job.kernels = checked_expressions(request.kernels);
    job.options = allowed_options(request.defines, request.flags);
    return resolved;
  }

  const auto [library, recipe] = find(request.name);
  Variant variant = pick_variant(request.name, recipe, job);
  std::vector<std::string> defines = request.defines;
  apply_parameters(recipe, variant.entry, defines);
  variant.flags.insert(variant.flags.end(), request.flags.begin(), request.flags.end());

  const proto::SourceSpec spec{.main = proto::join_path(library->folder(), variant.source),
                               .include_dirs = {library->folder()}};
  job.sources = resolved.gatherer.emplace(spec, files_).sources();
  job.kernels = checked_expressions(request.kernels.empty() && !variant.entry.empty()
                                        ? std::vector{variant.entry}
                                        : request.kernels);
  job.options = allowed_options(defines, variant.flags);
  resolved.variant = variant.name;
  // The defaults describe the entry, and need not suit another kernel in its file.
  if (request.kernels.empty() || variant.entry.empty()) resolved.launch = variant.launch;
  return resolved;
}

Listing Resolver::list() {
  Listing listing;
  for (Library& library : libraries_) {
    library.refresh(files_);
    if (!library.problem().empty()) listing.problems.push_back(proto::printable(library.problem()));
    for (const auto& [name, recipe] : library.recipes()) {
      LibraryKernel& kernel = listing.kernels.emplace_back();
      kernel.name = name;
      kernel.library = library.name();
      kernel.description = proto::printable(recipe.description);
      for (const Variant& variant : recipe.variants) {
        if (!variant.name.empty()) kernel.variants.push_back(variant.name);
      }
    }
  }
  return listing;
}

std::pair<const Library*, Recipe> Resolver::find(const std::string& name) {
  const std::size_t colon = name.rfind(':');
  const std::string kernel = name.substr(colon + 1);

  std::vector<std::pair<const Library*, Recipe>> found;
  for (Library& library : libraries_) {
    if (&library == &libraries_.back() && !found.empty()) break;
    library.refresh(files_);
    if (colon != std::string::npos && library.name() != name.substr(0, colon)) continue;
    if (auto recipe = library.find(kernel)) found.emplace_back(&library, std::move(*recipe));
  }
  if (found.empty()) explain_unknown(name);
  if (found.size() == 1) return std::move(found.front());

  std::vector<std::string> choices;
  choices.reserve(found.size());
  for (const auto& [library, recipe] : found)
    choices.push_back(concat(library->name(), ':', kernel, " (", library->folder(), ")"));
  throw Error(ErrorCode::invalid_argument,
              concat("More than one library has a kernel named ", kernel, ". Ask for ",
                     proto::join(choices, " or "), "; `name` in kiln.yaml renames a library."));
}

void Resolver::explain_unknown(const std::string& name) {
  const Listing listing = list();
  const bool qualified = name.find(':') != std::string::npos;
  std::vector<std::string> names;
  names.reserve(listing.kernels.size());
  for (const LibraryKernel& kernel : listing.kernels)
    names.push_back(qualified ? concat(kernel.library, ':', kernel.name) : kernel.name);

  std::string message = concat("No library has a kernel named '", name, "'.",
                               proto::did_you_mean(name, names), " `kiln list` shows them all.");
  for (const std::string& problem : listing.problems)
    message += "\nA library could not be read: " + problem;
  throw Error(ErrorCode::not_found, message);
}

}  // namespace kiln::server
