#include "client/tune/space.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "proto/values/features.hpp"

namespace kiln::client::tune {
namespace {

constexpr std::size_t max_parameters = 64;
constexpr std::size_t max_values = 4096;
constexpr std::size_t max_rows = 1'000'000;
constexpr std::size_t max_steps = 16'000'000;

template <class... Parts>
[[noreturn]] void refuse_space(const Parts&... parts) {
  throw Error(ErrorCode::invalid_argument, printable(concat(parts...)));
}

// The texts of a request in which `${NAME}` is replaced.
std::vector<std::string*> patterns_in(Request& request) {
  std::vector<std::string*> patterns = {&request.compiler, &request.toolchain};
  for (auto* words : {&request.kernels, &request.defines, &request.flags}) {
    for (std::string& word : *words) patterns.push_back(&word);
  }
  return patterns;
}

std::string substituted(std::string_view pattern,
                        const std::function<std::string(std::string_view name)>& value_of) {
  std::string text;
  for (std::size_t at = pattern.find("${"); at != std::string_view::npos; at = pattern.find("${")) {
    const std::size_t end = pattern.find('}', at);
    if (end == std::string_view::npos) refuse_space("A } is missing in ", pattern, ".");
    text += concat(pattern.substr(0, at), value_of(pattern.substr(at + 2, end - at - 2)));
    pattern.remove_prefix(end + 1);
  }
  return text += pattern;
}

std::pair<std::string, std::string> name_and_value(const std::string& define) {
  const std::size_t sign = define.find('=');
  return {define.substr(0, sign), sign == std::string::npos ? "1" : define.substr(sign + 1)};
}

// A side that divides by zero is -1, which a launch refuses.
Dim3 extent_of(const std::vector<proto::Expression>& axes,
               std::span<const proto::Operand> operands) {
  const auto size = [&](std::size_t axis) {
    return axis < axes.size() ? axes[axis].evaluate(operands).value_or(-1) : 1;
  };
  return {size(0), size(1), size(2)};
}

}  // namespace

// Goes through the rows in order. A restriction is tested as soon as its names have values.
class Candidates::Walk {
 public:
  Walk(const Candidates& space, std::size_t most) : space_(space), most_(most) {}

  std::vector<Row> rows() && {
    for (const Row& listed : space_.listed_) {
      row_ = listed;
      operands_ = space_.operands(row_);
      if (space_.allows(operands_, 0)) extend();
    }
    return std::move(rows_);
  }

 private:
  void extend() {
    if (rows_.size() == most_) return;
    if (++steps_ > max_steps || rows_.size() > max_rows) {
      throw Error(ErrorCode::limit_exceeded,
                  concat("The space has over ", max_rows, " configurations, or over ", max_steps,
                         " to test against its restrictions. List fewer values, or put the "
                         "parameters that restrictions name first."));
    }
    if (row_.size() == space_.axes_.size()) return rows_.push_back(row_);
    const Axis& axis = space_.axes_[row_.size()];
    row_.push_back(0);
    operands_.emplace_back();
    for (const std::string& value : axis.values) {
      operands_.back() = proto::Operand::of(value);
      if (space_.allows(operands_, operands_.size())) {
        extend();
      } else {
        ++steps_;
      }
      ++row_.back();
    }
    row_.pop_back();
    operands_.pop_back();
  }

  const Candidates& space_;
  std::size_t most_;
  std::size_t steps_ = 0;
  Row row_;
  Operands operands_;
  std::vector<Row> rows_;
};

Candidates::Candidates(Request request, const Space& space, const TargetFeatures& target)
    : request_(std::move(request)) {
  add_listed(space.configs);
  for (const auto& [name, values] : space.parameters) add_axis(name, values);
  if (axes_.empty()) refuse_space("The space has no parameter, so there is nothing to tune.");
  fix_defined();
  find_placeholders();

  for (const proto::Feature& feature : proto::all_features()) {
    const bool is_on =
        std::ranges::count(target.features, std::pair(std::string(feature.name), true)) > 0;
    constants_.emplace_back(feature.macro(), is_on ? "1" : "0");
  }
  for (const std::string& define : request_.defines) {
    if (define.find("${") == std::string::npos) constants_.push_back(name_and_value(define));
  }
  std::vector<std::string> scope;
  scope.reserve(constants_.size() + axes_.size());
  for (const auto& [name, value] : constants_) scope.push_back(name);
  for (const Axis& axis : axes_) scope.push_back(axis.name);

  const auto parse = [&](const std::string& text, std::size_t most) {
    return text.empty() ? std::vector<proto::Expression>()
                        : proto::Expression::parse(text, scope, most);
  };
  for (const std::string& text : space.restrictions)
    restrictions_.push_back(proto::Expression::parse(text, scope).front());
  block_ = parse(space.block, 3);
  cluster_ = parse(space.cluster, 3);
  shared_bytes_ = parse(space.shared_bytes, 1);
  has_clusters_ = std::ranges::count(target.features, std::pair(std::string("clusters"), true)) > 0;
  describe(space);
}

void Candidates::add_listed(const std::vector<Config>& configs) {
  if (configs.empty()) return listed_.resize(1);
  for (const auto& [name, first] : configs.front().entries()) {
    std::vector<Value> values;
    for (const Config& config : configs) {
      const auto own = std::ranges::find(config.entries(), name, &Config::Entry::first);
      if (own == config.entries().end() ||
          config.entries().size() != configs.front().entries().size()) {
        refuse_space("The configurations ", to_string(configs.front()), " and ", to_string(config),
                     " do not have the same parameters.");
      }
      values.push_back(own->second);
    }
    add_axis(name, values);
  }
  std::set<Row> seen;
  for (const Config& config : configs) {
    Row row;
    for (const Axis& axis : axes_) row.push_back(axis.place_of(config.value(axis.name).text()));
    if (seen.insert(row).second) listed_.push_back(std::move(row));
  }
}

void Candidates::add_axis(const std::string& name, const std::vector<Value>& values) {
  if (!is_identifier(name))
    refuse_space("'", name, "' cannot name a parameter: it is no macro name.");
  if (std::ranges::count(axes_, name, &Axis::name) > 0)
    refuse_space("The space has the parameter ", name, " twice.");
  if (values.empty()) refuse_space("The parameter ", name, " has no value.");
  Axis& axis = axes_.emplace_back(Axis{.name = name});
  for (const Value& value : values) {
    if (axis.place_of(value.text()) == axis.values.size()) axis.values.push_back(value.text());
    if (axes_.size() > max_parameters || axis.values.size() > max_values) {
      throw Error(ErrorCode::limit_exceeded, concat("A space may have at most ", max_parameters,
                                                    " parameters of ", max_values, " values."));
    }
  }
}

// A parameter that the request defines has only that value, as in `kiln warm --all -D`.
void Candidates::fix_defined() {
  std::erase_if(request_.defines, [&](const std::string& define) {
    const auto [name, value] = name_and_value(define);
    const auto axis = std::ranges::find(axes_, name, &Axis::name);
    if (axis == axes_.end() || value.find("${") != std::string::npos) return false;
    const auto index = static_cast<std::size_t>(axis - axes_.begin());
    if (!listed_.empty() && index < listed_.front().size()) {
      std::erase_if(listed_, [&](const Row& row) { return axis->values[row[index]] != value; });
    } else {
      axis->values = {value};
    }
    return true;
  });
}

void Candidates::find_placeholders() {
  const auto note = [&](std::string_view name) {
    const auto axis = std::ranges::find(axes_, name, &Axis::name);
    if (axis == axes_.end())
      refuse_space("${", name, "} is not a parameter of the space.", did_you_mean(name, names()));
    axis->is_macro = false;
    return std::string();
  };
  for (const std::string* pattern : patterns_in(request_)) substituted(*pattern, note);
}

void Candidates::describe(const Space& space) {
  const auto add = [&](std::string_view label, const std::vector<std::string>& words) {
    text_ += concat(label, ':');
    for (std::string word : words) {
      replace_all(word, "\\", "\\\\");
      replace_all(word, "\"", "\\\"");
      text_ += proto::Operand::of(word).text ? concat(" \"", word, '"') : ' ' + word;
    }
    text_ += '\n';
  };
  for (const Axis& axis : axes_) add("parameter " + axis.name, axis.values);
  for (const Row& row : listed_) {
    if (!row.empty()) add("listed", values(row));
  }
  for (const std::string& restriction : space.restrictions) add("restriction", {restriction});
  add("block, cluster, shared bytes", {space.block, space.cluster, space.shared_bytes});
  for (const std::string* pattern : patterns_in(request_)) {
    if (pattern->find("${") != std::string::npos) add("pattern", {*pattern});
  }
}

std::uint16_t Candidates::Axis::place_of(const std::string& value) const {
  return static_cast<std::uint16_t>(std::ranges::find(values, value) - values.begin());
}

Candidates::Operands Candidates::operands(const Row& row) const {
  Operands all;
  for (const auto& [name, value] : constants_) all.push_back(proto::Operand::of(value));
  for (std::size_t i = 0; i < row.size(); ++i)
    all.push_back(proto::Operand::of(axes_[i].values[row[i]]));
  return all;
}

// Tests the restrictions that need from `from` to all of `operands`.
bool Candidates::allows(const Operands& operands, std::size_t from) const {
  const auto holds = [&](const proto::Expression& restriction) {
    return restriction.reach() < from || restriction.reach() > operands.size() ||
           restriction.evaluate(operands).value_or(0) != 0;
  };
  const bool is_whole = operands.size() == constants_.size() + axes_.size();
  return std::ranges::all_of(restrictions_, holds) &&
         (!is_whole || has_clusters_ || extent_of(cluster_, operands).count() <= 1);
}

std::vector<Row> Candidates::rows(std::size_t most) const {
  std::vector<Row> found = Walk(*this, most).rows();
  if (found.empty()) refuse_space("The restrictions leave no configuration for this GPU.");
  return found;
}

std::optional<Row> Candidates::row_of(const std::vector<std::string>& values) const {
  if (values.size() != axes_.size()) return std::nullopt;
  Row row;
  for (const Axis& axis : axes_) {
    row.push_back(axis.place_of(values[row.size()]));
    if (row.back() == axis.values.size()) return std::nullopt;
  }
  const auto starts_it = [&](const Row& listed) {
    return std::equal(listed.begin(), listed.end(), row.begin());
  };
  if (std::ranges::none_of(listed_, starts_it) || !allows(operands(row), 0)) return std::nullopt;
  return row;
}

std::vector<std::string> Candidates::names() const {
  std::vector<std::string> all;
  all.reserve(axes_.size());
  for (const Axis& axis : axes_) all.push_back(axis.name);
  return all;
}

std::vector<std::string> Candidates::values(const Row& row) const {
  std::vector<std::string> all;
  for (const std::uint16_t place : row) all.push_back(axes_[all.size()].values[place]);
  return all;
}

Config Candidates::config(const Row& row) const {
  std::vector<Config::Entry> entries;
  entries.reserve(axes_.size());
  for (const Axis& axis : axes_) entries.emplace_back(axis.name, axis.values[row[entries.size()]]);
  return Config(std::move(entries));
}

Request Candidates::request(const Row& row) const {
  const Config chosen = config(row);
  const auto value_of = [&](std::string_view name) { return chosen.value(name).text(); };
  Request made = request_;
  for (std::string* pattern : patterns_in(made)) *pattern = substituted(*pattern, value_of);
  std::erase(made.flags, "");
  std::erase(made.defines, "");
  for (const Axis& axis : axes_) {
    if (axis.is_macro) made.defines.push_back(concat(axis.name, '=', value_of(axis.name)));
  }
  return made;
}

LaunchDefaults Candidates::launch(const Row& row, LaunchDefaults launch) const {
  const Operands all = operands(row);
  if (!block_.empty()) launch.block = extent_of(block_, all);
  if (!cluster_.empty()) launch.cluster = extent_of(cluster_, all);
  if (!shared_bytes_.empty()) launch.shared_bytes = extent_of(shared_bytes_, all).x;
  return launch;
}

}  // namespace kiln::client::tune
