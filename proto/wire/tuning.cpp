#include "proto/wire/tuning.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <utility>

#include "proto/wire/flat.hpp"

namespace kiln::proto {

std::string encode_decision(const Decision& decision) {
  flat::Builder builder;
  fb::FinishDecisionBuffer(builder, fb::Decision::Pack(builder, &decision));
  return flat::finished(builder);
}

Decision decode_decision(std::string_view bytes) {
  const auto verified =
      flat::Verified::as<fb::Decision>(bytes, fb::DecisionIdentifier(), "decision");
  const auto& root = *flatbuffers::GetRoot<fb::Decision>(bytes.data());
  if (bytes.size() > max_decision_bytes ||
      (root.trials() != nullptr && root.trials()->size() > max_trials)) {
    throw Error(ErrorCode::limit_exceeded, concat("A decision may have at most ", max_trials,
                                                  " trials and ", max_decision_bytes, " bytes."));
  }
  Decision decision = flat::unpack(root);
  const auto fits = [&](const auto& trial) {
    return trial->values.size() == decision.names.size();
  };
  if (!std::ranges::all_of(decision.trials, fits) ||
      std::cmp_greater_equal(decision.winner, decision.trials.size()) ||
      (decision.winner >= 0 && winner_of(decision)->outcome != Outcome::timed))
    throw Error(ErrorCode::protocol, "Received a malformed decision.");
  return decision;
}

const Trial* winner_of(const Decision& decision) {
  return decision.winner < 0 ? nullptr
                             : decision.trials[static_cast<std::size_t>(decision.winner)].get();
}

std::string show_config(const Decision& decision, const Trial& trial) {
  std::vector<std::string> words;
  words.reserve(decision.names.size());
  for (const std::string& name : decision.names)
    words.push_back(concat(name, '=', trial.values[words.size()]));
  return printable(join(words, " "));
}

std::string show_microseconds(double microseconds) {
  std::array<char, 32> text{};
  const bool is_long = microseconds >= 10'000;
  std::snprintf(text.data(), text.size(), "%.4g %s", microseconds / (is_long ? 1000 : 1),
                is_long ? "ms" : "us");
  return text.data();
}

}  // namespace kiln::proto
