#include "server/daemon/resolve/resolver.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "proto/values/limits.hpp"
#include "server/daemon/resolve/carried.hpp"

namespace kiln::server {
namespace {

constexpr std::string_view builtin_name = "builtin";

std::string kernel_in(const std::string& name) {
  return name.substr(name.rfind(':') + 1);
}

bool may_be_in(const std::string& library, const std::string& name) {
  const std::size_t colon = name.rfind(':');
  return colon == std::string::npos || name.substr(0, colon) == library;
}

[[noreturn]] void refuse_ambiguous(const std::string& name, std::span<const std::string> choices) {
  throw Error(ErrorCode::invalid_argument,
              concat("More than one library has a kernel named ", kernel_in(name), ". Ask for ",
                     join(choices, " or "), "; `name` in kiln.yaml renames a library."));
}

proto::SourceSpec spec_of(const Library& library, const std::string& source) {
  const std::string path = join_path(library.folder(), source);
  if (proto::names_an_object(source)) return {.main = path, .is_object = true};
  return {.main = path, .include_dirs = {library.folder()}};
}

}  // namespace

Resolver::Resolver(std::span<const std::string> folders, const std::string& builtin,
                   std::vector<NamedRecipe> bundled)
    : bundled_(std::move(bundled)) {
  for (const std::string& folder : folders) {
    const std::string real = absolute_path(folder);
    const bool is_new = std::ranges::find(libraries_, real, &Library::folder) == libraries_.end();
    if (is_new && real != builtin) libraries_.emplace_back(folder);
  }
  libraries_.emplace_back(builtin);
  for (Library& library : libraries_) library.refresh(files_);
}

Resolved Resolver::resolve(const proto::CompileRequest& request, const proto::Target& target,
                           const proto::FeatureSet& features, const IsBundled& is_bundled) {
  if (request.name.empty() != request.sources.has_value()) {
    throw Error(ErrorCode::invalid_argument,
                "A request needs either a library kernel's name or a source.");
  }
  if (request.sources) return resolve_sources(request, target, features);

  std::optional<Located> located = find_in(own(), request.name);
  if (!located && request.carried)
    return resolve_carried(*request.carried, request, target, features);
  if (!located) {
    const std::vector<const NamedRecipe*> bundled = find_bundled(request.name);
    for (const NamedRecipe* each : bundled) {
      Resolved resolved = each->resolve(request, target, features);
      if (is_bundled(resolved)) return resolved;
    }
    // The built-in kernel must not stand in for the user's own of that name.
    if (!bundled.empty() && bundled.front()->name.library != builtin_name) {
      return bundled.front()->resolve(request, target, features);
    }
    located = find_in(builtin(), request.name);
  }
  if (!located) explain_unknown(request.name);

  Resolved resolved = located->named.resolve(request, target, features);
  const auto gather = [&](Resolved& input) {
    try {
      input.gatherer = gatherers_.borrow(spec_of(*located->library, input.source));
      input.job.sources = input.gatherer->sources();
    } catch (const Error& error) {
      throw Error(error.code(), input.source_position + error.what());
    }
  };
  gather(resolved);
  for (Resolved& input : resolved.linked) {
    if (input.name) gather(input);
  }
  return resolved;
}

bool Resolver::visit_sources(const Resolved& resolved, const SourceVisitor& visit) {
  if (!resolved.name || !resolved.gatherer) return false;
  const auto located = find_in(own(), concat(resolved.name->library, ':', resolved.name->kernel));
  if (!located) return false;

  std::vector<std::string> files;
  for (const Variant& variant : located->named.recipe.variants) {
    files.push_back(variant.source);
    files.insert(files.end(), variant.link.begin(), variant.link.end());
  }
  std::set<std::string> seen;
  for (const std::string& file : files) {
    if (seen.size() == proto::limits::carried_sources || !seen.insert(file).second) continue;
    try {
      visit(file, *gatherers_.borrow(spec_of(*located->library, file)));
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a replay that needs it says so.
    }
  }
  return true;
}

Recipe Resolver::recipe_of(const std::string& name) {
  if (auto located = find_in(own(), name)) return std::move(located->named.recipe);
  if (const auto bundled = find_bundled(name); !bundled.empty()) return bundled.front()->recipe;
  if (auto located = find_in(builtin(), name)) return std::move(located->named.recipe);
  explain_unknown(name);
}

Listing Resolver::list() {
  Listing listing;
  std::set<std::pair<std::string, std::string>> seen;
  for (Library& library : libraries_) {
    library.refresh(files_);
    if (!library.problem().empty()) listing.problems.push_back(printable(library.problem()));
    for (auto& [kernel, recipe] : library.recipes()) {
      seen.emplace(library.name(), kernel);
      listing.kernels.push_back(NamedRecipe{library.name_of(kernel), std::move(recipe)}.describe());
    }
  }
  for (const NamedRecipe& each : bundled_) {
    if (seen.emplace(each.name.library, each.name.kernel).second)
      listing.kernels.push_back(each.describe());
  }
  return listing;
}

std::optional<Resolver::Located> Resolver::find_in(std::span<Library> libraries,
                                                   const std::string& name) {
  const std::string kernel = kernel_in(name);
  std::vector<Located> found;
  for (Library& library : libraries) {
    library.refresh(files_);
    if (!may_be_in(library.name(), name)) continue;
    if (auto recipe = library.find(kernel))
      found.push_back({&library, {library.name_of(kernel), std::move(*recipe)}});
  }
  if (found.empty()) return std::nullopt;
  if (found.size() == 1) return std::move(found.front());

  std::vector<std::string> choices;
  choices.reserve(found.size());
  for (const auto& [library, named] : found)
    choices.push_back(concat(library->name(), ':', kernel, " (", library->folder(), ")"));
  refuse_ambiguous(name, choices);
}

// Several bundles can hold one library, each as it was at another time.
std::vector<const NamedRecipe*> Resolver::find_bundled(const std::string& name) const {
  std::vector<const NamedRecipe*> found;
  std::set<std::string> choices;
  for (const NamedRecipe& each : bundled_) {
    if (each.name.kernel != kernel_in(name) || !may_be_in(each.name.library, name)) continue;
    found.push_back(&each);
    if (each.name.library != builtin_name)
      choices.insert(concat(each.name.library, ':', each.name.kernel));
  }
  if (choices.size() > 1) refuse_ambiguous(name, std::vector(choices.begin(), choices.end()));
  if (!choices.empty())
    std::erase_if(found,
                  [](const NamedRecipe* each) { return each->name.library == builtin_name; });
  return found;
}

void Resolver::explain_unknown(const std::string& name) {
  const Listing listing = list();
  const bool qualified = name.find(':') != std::string::npos;
  std::vector<std::string> names;
  names.reserve(listing.kernels.size());
  for (const LibraryKernel& kernel : listing.kernels)
    names.push_back(qualified ? concat(kernel.library, ':', kernel.name) : kernel.name);

  std::string message = concat("No library has a kernel named '", name, "'.",
                               did_you_mean(name, names), " `kiln list` shows them all.");
  if (std::ranges::count(listing.kernels, name, &LibraryKernel::library) > 0)
    message += concat(" That is a library, whose kernels `kiln warm --all ", name, "` compiles.");
  else if (!qualified)
    message += concat(" For a file, say ", name, ".cu.");
  for (const std::string& problem : listing.problems)
    message += "\nA library could not be read: " + problem;
  throw Error(ErrorCode::not_found, message);
}

}  // namespace kiln::server
