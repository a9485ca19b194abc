#include "server/daemon/resolve/manifest.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <set>

#include <yaml-cpp/yaml.h>

#include "base/text.hpp"
#include "proto/values/expression.hpp"
#include "proto/values/features.hpp"
#include "proto/wire/messages.hpp"
#include "server/daemon/resolve/host_flags.hpp"
#include "server/daemon/resolve/options.hpp"

namespace kiln::server {
namespace {

// An alias repeats a whole subtree, and each variant repeats its kernel's keys, so a small manifest
// could stand for a huge one. A recorded request brings its own, so this is a client's input too.
struct Document {
  static constexpr std::size_t max_bytes = std::size_t{16} << 20U;

  std::string path;
  std::size_t bytes = 0;
};

// A YAML value that knows where it stands, so that every complaint can say so.
class Field {
 public:
  Field(const YAML::Node& node, Document& file, std::string key, int line)
      : node_(node), file_(&file), key_(std::move(key)), line_(line) {
    count(key_.size() + (node_.IsScalar() ? node_.Scalar().size() : 0));
  }

  /// Counts one more value, of `bytes`, towards the manifest's size once all is written out.
  void count(std::size_t bytes) const {
    constexpr std::size_t bytes_of_bookkeeping = 128;
    file_->bytes += bytes + bytes_of_bookkeeping;
    if (file_->bytes <= Document::max_bytes) return;
    throw Error(ErrorCode::limit_exceeded,
                concat(file_->path, " unpacks to more than the limit of ", Document::max_bytes,
                       " bytes. Split the library."));
  }

  [[noreturn]] void fail(std::string_view problem) const {
    throw Error(ErrorCode::invalid_argument, concat(position(), problem));
  }

  [[nodiscard]] std::string position() const {
    return concat(file_->path, ":", line_ + 1, ": ", key_, key_.empty() ? "" : ": ");
  }

  /// Runs `check`, and gives any Error from it this field's position.
  void check(const auto& check) const {
    try {
      check();
    } catch (const Error& error) {
      fail(error.what());
    }
  }

  [[nodiscard]] bool is_empty() const {
    return node_.IsNull() || (node_.IsScalar() && node_.Scalar().empty());
  }
  [[nodiscard]] bool is_map() const { return node_.IsMap(); }

  /// A mapping's entries in order. An empty value counts as an empty mapping.
  [[nodiscard]] std::vector<std::pair<std::string, Field>> entries() const {
    if (!node_.IsMap() && !node_.IsNull()) fail("expected `key: value` pairs.");
    std::vector<std::pair<std::string, Field>> found;
    std::set<std::string> seen;
    for (const auto& entry : node_) {
      const std::string& name = entry.first.Scalar();
      found.emplace_back(name,
                         Field(entry.second, *file_, key_.empty() ? name : concat(key_, '.', name),
                               entry.first.Mark().line));
      if (!seen.insert(name).second) found.back().second.fail("this key appears twice.");
    }
    return found;
  }

  [[nodiscard]] std::map<std::string, Field> keys(const std::vector<std::string>& allowed) const {
    std::map<std::string, Field> found;
    for (const auto& [name, field] : entries()) {
      if (std::ranges::find(allowed, name) == allowed.end()) {
        field.fail(concat("unknown key.", did_you_mean(name, allowed), " The keys here are ",
                          join(allowed, ", "), "."));
      }
      found.emplace(name, field);
    }
    return found;
  }

  /// A list's items. A single value counts as a list of one.
  [[nodiscard]] std::vector<Field> items() const {
    if (node_.IsScalar()) return {*this};
    if (!node_.IsSequence()) fail("expected a list.");
    std::vector<Field> found;
    for (const auto& item : node_)
      found.emplace_back(item, *file_, concat(key_, '[', found.size(), ']'), item.Mark().line);
    return found;
  }

  [[nodiscard]] std::string text() const {
    if (!node_.IsScalar() || node_.Scalar().empty()) fail("expected a single value.");
    return node_.Scalar();
  }

  [[nodiscard]] std::vector<std::string> texts() const {
    std::vector<std::string> found;
    for (const Field& item : items()) found.push_back(item.text());
    return found;
  }

  [[nodiscard]] std::uint32_t number(std::uint32_t least) const {
    const std::string digits = text();
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size() || value < least) {
      fail(concat("expected a whole number from ", least, " up, not '", digits, "'."));
    }
    return value;
  }

  [[nodiscard]] Dim3 extent(std::uint32_t most) const {
    const std::vector<Field> sizes = items();
    if (sizes.empty() || sizes.size() > 3) fail("expected one to three numbers.");
    const auto size = [&](std::size_t axis) {
      return axis < sizes.size() ? sizes[axis].number(1) : 1;
    };
    const Dim3 found(size(0), size(1), size(2));
    if (std::max({found.x, found.y, found.z}) > most || found.count() > most)
      fail(concat("no GPU allows more than ", most, " in all."));
    return found;
  }

  void require_plain(const std::string& name) const {
    if (!is_plain_name(name))
      fail(concat("'", name, "' is not a name: use letters, digits, '_' and '-'."));
  }

 private:
  YAML::Node node_;
  Document* file_;
  std::string key_;
  int line_;
};

using Keys = std::map<std::string, Field>;

const Field* find(const Keys& keys, const char* name) {
  const auto found = keys.find(name);
  return found != keys.end() ? &found->second : nullptr;
}

void read_launch(const Field& field, LaunchDefaults& launch) {
  const Keys keys = field.keys({"block", "cluster", "shared_bytes"});
  if (const Field* block = find(keys, "block")) launch.block = block->extent(1024);
  if (const Field* cluster = find(keys, "cluster")) launch.cluster = cluster->extent(16);
  if (const Field* shared = find(keys, "shared_bytes")) launch.shared_bytes = shared->number(0);
}

std::string read_entry(const Field& field, const std::vector<Parameter>& parameters) {
  std::string entry = field.text();
  for (std::size_t at = entry.find("${"); at != std::string::npos; at = entry.find("${", at + 1)) {
    field.count(parameters.size());
    const std::string name = entry.substr(at + 2, entry.find('}', at) - at - 2);
    if (entry.find('}', at) == std::string::npos ||
        std::ranges::find(parameters, name, &Parameter::name) == parameters.end()) {
      field.fail(concat("${", name, "} is not among this kernel's parameters."));
    }
  }
  return entry;
}

std::string read_path(const Field& field) {
  std::string path = field.text();
  if (path.starts_with('/')) field.fail("expected a path relative to the library.");
  return path;
}

// The keys that a kernel gives all its variants, and that a variant can add to or override.
void read_build(const Keys& keys, const std::vector<Parameter>& parameters, Variant& variant) {
  if (const Field* source = find(keys, "source")) {
    variant.source = read_path(*source);
    variant.source_position = source->position();
  }
  if (const Field* link = find(keys, "link")) {
    for (const Field& file : link->items()) variant.link.push_back(read_path(file));
    link->check([&] { proto::require_linkable_count(variant.link.size()); });
  }
  if (const Field* entry = find(keys, "entry")) variant.entry = read_entry(*entry, parameters);
  if (const Field* launch = find(keys, "launch")) read_launch(*launch, variant.launch);
  if (const Field* compiler = find(keys, "compiler")) {
    const std::string name = compiler->text();
    compiler->check([&] { variant.compiler = proto::parse_compiler(name); });
  }
  if (const Field* flags = find(keys, "flags")) {
    for (std::string& flag : flags->texts()) variant.flags.push_back(std::move(flag));
    std::vector<std::string> for_device = variant.flags;
    take_host_flags(for_device);
    flags->check([&] { allowed_options({}, for_device); });
  }
  if (const Field* needs = find(keys, "requires")) {
    for (const Field& feature : needs->items()) {
      const std::string name = feature.text();
      feature.check([&] { proto::feature_named(name); });
      variant.needs.push_back(name);
    }
  }
}

Parameter read_parameter(const std::string& name, const Field& field) {
  if (!is_identifier(name)) field.fail("a parameter's name must be a C++ identifier.");
  if (!field.is_map()) return {.name = name, .fallback = field.text(), .values = {field.text()}};

  const Keys keys = field.keys({"default", "values"});
  const Field* fallback = find(keys, "default");
  const Field* values = find(keys, "values");
  if (fallback == nullptr) field.fail("a parameter needs a `default`.");
  return {.name = name,
          .fallback = fallback->text(),
          .values = values != nullptr ? values->texts() : std::vector{fallback->text()}};
}

// Gives `space` every parameter, with its default first. A name that is not one yet becomes one.
void read_tuned_values(const Field& field, std::vector<Parameter>& parameters,
                       proto::Space& space) {
  const auto add = [&](const Parameter& parameter) -> proto::SpaceParameter& {
    auto& added = *space.parameters.emplace_back(std::make_unique<proto::SpaceParameter>());
    added.name = parameter.name;
    added.values = {parameter.fallback};
    return added;
  };
  for (const Parameter& parameter : parameters) add(parameter);
  for (const auto& [name, listed] : field.entries()) {
    if (!is_identifier(name)) listed.fail("a parameter's name must be a C++ identifier.");
    std::vector<std::string> values;
    for (const Field& item : listed.items()) values.push_back(item.is_empty() ? "" : item.text());
    if (values.empty()) listed.fail("expected at least one value.");
    listed.count(parameters.size());
    const auto place = static_cast<std::size_t>(
        std::ranges::find(parameters, name, &Parameter::name) - parameters.begin());
    if (place == parameters.size())
      add(parameters.emplace_back(Parameter{name, values.front(), {values.front()}}));
    std::erase(values, parameters[place].fallback);
    std::ranges::move(values, std::back_inserter(space.parameters[place]->values));
  }
}

std::shared_ptr<const proto::Space> read_space(const Field& field,
                                               std::vector<Parameter>& parameters) {
  const Keys keys = field.keys(
      {"space", "restrictions", "block", "cluster", "shared_bytes", "flags", "compiler"});
  const auto space = std::make_shared<proto::Space>();
  const Field* values = find(keys, "space");
  if (values == nullptr) field.fail("it needs a `space`.");
  read_tuned_values(*values, parameters, *space);

  std::vector<std::string> names;
  for (const proto::Feature& feature : proto::all_features()) names.push_back(feature.macro());
  for (const Parameter& parameter : parameters) names.push_back(parameter.name);
  const auto checked = [&](const Field& expressions, std::size_t most) {
    const std::string text = join(expressions.texts(), ", ");
    expressions.count(text.size() * names.size());
    expressions.check([&] { proto::Expression::parse(text, names, most); });
    return text;
  };
  if (const Field* restrictions = find(keys, "restrictions")) {
    for (const Field& item : restrictions->items()) space->restrictions.push_back(checked(item, 1));
  }
  if (const Field* block = find(keys, "block")) space->block = checked(*block, 3);
  if (const Field* cluster = find(keys, "cluster")) space->cluster = checked(*cluster, 3);
  if (const Field* shared = find(keys, "shared_bytes")) space->shared_bytes = checked(*shared, 1);
  if (const Field* flags = find(keys, "flags")) space->flags = flags->texts();
  if (const Field* compiler = find(keys, "compiler")) space->compiler = compiler->text();
  return space;
}

Variant read_variant(const Field& field, const Recipe& recipe, Variant variant) {
  const Keys keys =
      field.keys({"name", "requires", "source", "link", "entry", "flags", "compiler", "launch"});
  const Field* name = find(keys, "name");
  if (name == nullptr) field.fail("a variant needs a `name`.");
  variant.name = name->text();
  name->require_plain(variant.name);
  if (std::ranges::find(recipe.variants, variant.name, &Variant::name) != recipe.variants.end()) {
    name->fail("an earlier variant has this name.");
  }
  read_build(keys, recipe.parameters, variant);
  field.count(variant.source.size() + variant.entry.size() + variant.source_position.size() +
              recipe.variants.size() + recipe.parameters.size());
  for (const auto* words : {&variant.flags, &variant.needs, &variant.link}) {
    for (const std::string& word : *words) field.count(word.size());
  }
  return variant;
}

Recipe read_recipe(const std::string& name, const Field& field) {
  field.require_plain(name);
  const Keys keys = field.keys({"description", "requires", "source", "link", "entry", "flags",
                                "compiler", "launch", "parameters", "variants", "tune"});
  Recipe recipe = Recipe::plain(name);
  if (const Field* description = find(keys, "description");
      description != nullptr && !description->is_empty())
    recipe.description = description->text();
  if (const Field* parameters = find(keys, "parameters")) {
    for (const auto& [key, value] : parameters->entries())
      recipe.parameters.push_back(read_parameter(key, value));
  }
  if (const Field* tune = find(keys, "tune")) recipe.space = read_space(*tune, recipe.parameters);
  read_build(keys, recipe.parameters, recipe.variants.front());

  if (const Field* variants = find(keys, "variants")) {
    const Variant shared = std::exchange(recipe.variants, {}).front();
    for (const Field& item : variants->items())
      recipe.variants.push_back(read_variant(item, recipe, shared));
    if (recipe.variants.empty()) variants->fail("expected at least one variant.");
  }
  return recipe;
}

// The parser's own words do not point to what cannot be seen, and its line can be a later one.
std::string invisible_cause(std::string_view text) {
  int number = 0;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    ++number;
    if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos)
      return concat(" Line ", number, " is indented with a tab; use spaces.");
    if (line.find("\u00a0") != std::string_view::npos)
      return concat(" Line ", number, " has a no-break space; use a plain one.");
  }
  return {};
}

YAML::Node load(const std::string& text, const std::string& path) try {
  return YAML::Load(text);
} catch (const YAML::Exception& error) {
  throw Error(ErrorCode::invalid_argument,
              concat(path, ":", error.mark.line + 1, ": this is not valid YAML: ", error.msg, ".",
                     invisible_cause(text)));
}

}  // namespace

Recipe Recipe::plain(const std::string& name) {
  Recipe recipe;
  recipe.variants.emplace_back().source = name + ".cu";
  return recipe;
}

Manifest Manifest::parse(const std::string& text, const std::string& path) {
  Document document{.path = path};
  const Keys keys = Field(load(text, path), document, "", 0).keys({"name", "kernels"});
  Manifest manifest;
  if (const Field* name = find(keys, "name")) {
    manifest.name = name->text();
    name->require_plain(manifest.name);
  }
  if (const Field* kernels = find(keys, "kernels")) {
    for (const auto& [name, field] : kernels->entries())
      manifest.recipes[name] = read_recipe(name, field);
  }
  return manifest;
}

bool is_plain_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c >= 0x80 || c == '_' || c == '-' || c == '.';
  };
  return !name.empty() && name.front() != '.' && std::ranges::all_of(name, allowed);
}

}  // namespace kiln::server
