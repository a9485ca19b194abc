// The public values of <kiln/tuner.hpp>, and how they read as text.

#include <cmath>

#include <kiln/tuner.hpp>

#include "base/text.hpp"
#include "proto/values/expression.hpp"
#include "proto/wire/tuning.hpp"

namespace kiln {

Value::Value(std::string text) {
  const auto operand = proto::Operand::of(text);
  number_ = operand.number;
  if (operand.text) text_ = std::move(text);
}

const Value& Config::value(std::string_view name) const {
  for (const auto& [own_name, value] : entries_) {
    if (own_name == name) return value;
  }
  throw Error(ErrorCode::not_found,
              concat("The configuration ", to_string(*this), " has no parameter ", name, "."));
}

std::int64_t Config::operator[](std::string_view name) const {
  if (const auto number = value(name).number()) return *number;
  throw Error(ErrorCode::invalid_argument, concat(name, " is '", value(name).text(),
                                                  "', which is no number. Use Config::value."));
}

std::string to_string(const Config& config) {
  std::vector<std::string> words;
  for (const auto& [name, value] : config.entries())
    words.push_back(concat(name, '=', value.text()));
  return printable(join(words, " "));
}

std::string to_string(const TuneProgress& progress) {
  using enum TuneProgress::Stage;
  if (progress.stage == waiting) return concat("Another process is tuning ", progress.what, ".");
  if (progress.stage == failed) return concat("Could not tune ", progress.what, ".");
  const std::int64_t tenths = std::llround(10 * progress.seconds);
  return concat(
      progress.stage == done ? "Tuned " : "Tuning ", progress.what, ": ", progress.tried, '/',
      progress.total, " in ", tenths / 10, '.', tenths % 10, " s",
      progress.skipped > 0 ? concat(", ", progress.skipped, " skipped") : "",
      progress.best.empty()
          ? ""
          : concat(", ", proto::show_microseconds(progress.microseconds), " with ", progress.best));
}

const char* to_string(Trial::Outcome outcome) noexcept {
  return fb::EnumNameOutcome(static_cast<proto::Outcome>(outcome));
}

}  // namespace kiln
