#pragma once

#include <string>
#include <string_view>

#include "proto/wire/tuning_generated.h"

/// Tuning decisions as plain values. proto/wire/tuning.fbs describes the fields.
namespace kiln::proto {

using Decision = fb::DecisionT;
using Outcome = fb::Outcome;
using Trial = fb::TrialT;
using Space = fb::SpaceT;
using SpaceParameter = fb::SpaceParameterT;
using StoredDecision = fb::StoredDecisionT;
using TuneAction = fb::TuneAction;
using TuneRequest = fb::TuneRequestT;
using TuneReply = fb::TuneReplyT;

/// Bounds on one decision. docs/reference/tuning.md lists them for users.
inline constexpr std::size_t max_trials = 4096;
inline constexpr std::size_t max_decision_bytes = std::size_t{16} << 20U;

std::string encode_decision(const Decision& decision);

/// Verifies `bytes` first. Throws Error unless they are a decision whose trials fit its names, and
/// whose winner, if it has one, was timed.
Decision decode_decision(std::string_view bytes);

/// Null if it has none.
const Trial* winner_of(const Decision& decision);

/// "BM=128 BN=64".
std::string show_config(const Decision& decision, const Trial& trial);

/// "812 us", "4.31 ms".
std::string show_microseconds(double microseconds);

}  // namespace kiln::proto
