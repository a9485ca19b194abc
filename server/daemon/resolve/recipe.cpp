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
  if (request.compiler > nvcc || request.emit > proto::Emit::relocatable)
    throw Error(ErrorCode::protocol,
                "This daemon does not know that compiler or kind of result; it may be older than "
                "the client.");
  const proto::Compiler compiler = request.compiler == automatic ? preferred : request.compiler;
  if (request.strict && compiler == nvcc) {
    throw Error(ErrorCode::invalid_argument,
                "--strict is NVRTC's own dialect, so it cannot be used with nvcc. Leave out one of "
                "the two.");
  }
  return {.compiler = compiler,
          .strict = request.strict,
          .prune = request.prune,
          .own_cccl = request.own_cccl,
          .emit = request.emit};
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

// A link finds such a kernel in any input. Only a compiler can evaluate other expressions.
bool is_a_name(const std::string& expression) {
  return std::ranges::all_of(split(without_spaces(expression), ':'), is_identifier);
}

// Leaves out of an object's key what does not concern an object.
void make_object(Job& job, proto::Emit emit) {
  job.switches.emit = emit;
  job.switches.prune = true;
  std::erase(job.host_options, relocatable_macro);
}

// All the inputs are compiled alike, as by one command.
Resolved& add_input(Resolved& resolved) {
  Resolved& input = resolved.linked.emplace_back();
  input.job = resolved.job;
  input.job.sources = {};
  input.job.kernels.clear();
  input.job.keeps_dump_files = false;
  input.job.switches.own_cccl = false;
  return input;
}

// `files` are the manifest's, whose sources are left to fill in.
void add_inputs(Resolved& resolved, const proto::CompileRequest& request,
                std::span<const std::string> files, bool is_object) {
  for (const auto& [sources, own_cccl] : request.link) {
    sources.validate();
    Job& job = add_input(resolved).job;
    job.sources = sources;
    job.switches.own_cccl = own_cccl;
  }
  for (const std::string& file : files) {
    Resolved& input = add_input(resolved);
    input.name = resolved.name;
    input.name.value().linked = input.source = file;  // NOLINT(*-unchecked-optional-access)
  }

  const bool links = is_object || !resolved.linked.empty();
  if (request.emit == proto::Emit::code) {
    if (links) resolved.plan_link(request.lto);
  } else if (links) {
    throw Error(ErrorCode::invalid_argument,
                concat("--emit ", name_of(request.emit),
                       " makes an object of one source. It takes no object, and nothing to link."));
  } else {
    make_object(resolved.job, request.emit);
  }
}

}  // namespace

void Resolved::plan_link(bool lto) {
  // LTO leaves a debugger nothing to step through, but only it can give PTX.
  lto = lto && (job.target.format == Format::ptx ||
                std::ranges::count(job.options, "--device-debug") == 0);
  link = Job{.sources = {.entries = {{"@0", {}},
                                     {"@0/" + file_name(),
                                      {.contents = std::make_shared<const proto::Contents>(""),
                                       .link = {}}}},
                         .main = "@0/" + file_name(),
                         .include_dirs = {}},
             .kernels = job.kernels,
             .options = job.options,
             .target = job.target,
             .features = job.features,
             .switches = {.compiler = job.switches.compiler,
                          .prune = job.switches.prune,
                          .is_link = true,
                          .lto = lto},
             .keeps_dump_files = std::exchange(job.keeps_dump_files, false)};
  const proto::Emit emit = lto ? proto::Emit::ltoir : proto::Emit::relocatable;
  std::erase_if(job.kernels, is_a_name);
  make_object(job, emit);
  for (Resolved& input : linked) make_object(input.job, emit);
}

std::vector<Resolved*> Resolved::inputs() {
  std::vector<Resolved*> all = {this};
  for (Resolved& input : linked) all.push_back(&input);
  return all;
}

std::string Resolved::file_name() const {
  return std::string(file_name_of(name ? source : job.sources.main));
}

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
  resolved.job.keeps_dump_files = request.dump;
  set_options(resolved, request.defines, request.flags);
  resolved.job.sources.validate();
  add_inputs(resolved, request, {}, resolved.job.sources.is_object());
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
  job.keeps_dump_files = request.dump;
  set_options(resolved, defines, std::move(variant.flags));
  resolved.name = name;
  resolved.variant = variant.name;
  resolved.source = variant.source;
  resolved.source_position = variant.source_position;
  // The defaults describe the entry, and need not suit another kernel in its file.
  if (request.kernels.empty() || variant.entry.empty()) resolved.launch = variant.launch;
  add_inputs(resolved, request, variant.link, proto::names_an_object(variant.source));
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
