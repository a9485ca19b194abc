#include "server/compile/advice.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <set>

#include "proto/text.hpp"
#include "server/compile/compiler_log.hpp"

namespace kiln::server {
namespace {

using proto::concat;

// How the front end and ptxas name what a target lacks.
struct Symptom {
  std::string_view feature;
  std::string_view names;          // Glob patterns for a name that an error quotes, with | between.
  std::string_view portable = {};  // What works on every target.
};

// The first row that matches a name wins.
constexpr auto symptoms = std::to_array<Symptom>({
    {"tcgen05", "tcgen05*"},
    {"wgmma", "wgmma*"},
    {"tma", "cp.async.bulk*|cp.reduce.async.bulk*|cp_async_bulk*|tensormap*"},
    {"dependent_launch",
     "griddepcontrol*|cudaGridDependencySynchronize|cudaTriggerProgrammaticLaunchCompletion"},
    {"clusters",
     "__cluster*|this_cluster|cluster_group|barrier.cluster*|%*cluster*|*::cluster|mapa|getctarank",
     "<kiln/cluster.cuh>, whose cluster is then one block"},
    {"fp8", "cvt with .e4m3x2*"},
    {"mbarrier", "mbarrier*|__mbarrier*"},
    {"bf16", ".bf16*"},
    {"async_copy", "cp.async*", "<kiln/async_copy.cuh>"},
    {"warp_reduce", "__reduce_*_sync|redux*", "<kiln/warp_reduce.cuh>"},
    {"nanosleep", "__nanosleep|nanosleep"},
    {"warp_match", "__match_any_sync|match|labeled_partition",
     "kiln::match_any from <kiln/match.cuh>"},
    {"warp_match", "__match_all_sync"},
    {"dp4a", "__dp[24]a*|dp[24]a", "<kiln/dp4a.cuh>"},
    {"fp64_atomics", "atomicAdd(double*|atom.add.f64*|red.add.f64*",
     "kiln::atomic_add from <kiln/atomic.cuh>"},
    {"fp16", "f16 arith*|__hfma*|__h[as][du][db]2|__hmul*"},
});

// What an error is about: each name in quotes, and the word that it starts with. For a call that
// fits no overload, the name has the arguments' types too.
std::vector<std::string> subjects_of(const LoggedError& error) {
  std::vector<std::string> names = quoted_in(error.text);
  names.push_back(error.text.substr(0, error.text.find(' ')));
  if (!error.argument_types.empty()) names.front() += error.argument_types;
  return names;
}

const Symptom* symptom_of(const std::string& name) {
  const auto matches = [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  const auto* found = std::ranges::find_if(symptoms, [&](const Symptom& symptom) {
    return std::ranges::any_of(proto::split(symptom.names, '|'), matches);
  });
  return found != symptoms.end() ? found : nullptr;
}

}  // namespace

std::string explain_missing_feature(std::string_view what, const proto::Feature& feature,
                                    const Job& job, std::string_view portable) {
  const std::string text =
      concat(what, " needs ", feature.title, " (", feature.targets(), "), but ",
             feature.is_on(job.target) ? concat("the request turns ", feature.name, " off")
                                       : "the target is " + job.target.name(),
             ". ");
  const auto native = proto::Target::native(job.target.capability);
  if (!feature.is_on(job.target) && feature.is_on(native)) {
    return concat(text, "Ask for ", native.name(),
                  ", which such a GPU gets when no target is named.");
  }
  if (!portable.empty()) {
    return concat(text, "Guard it with #if ", feature.macro(), ", or use ", portable, ".");
  }
  return concat(text, "Guard it with #if ", feature.macro(),
                ", or give its library a variant that does without.");
}

std::vector<std::string> advice_for(std::string_view log, const Job& job) {
  std::vector<std::string> advice;
  std::set<const Symptom*> explained;
  for (const LoggedError& error : errors_in(log)) {
    const std::string place = error.place.empty() ? "" : error.place + ": ";
    for (const std::string& name : subjects_of(error)) {
      const Symptom* symptom = symptom_of(name);
      // From the front end, a plain word like `match` is the user's own, and no instruction.
      const bool is_plain_word =
          name.find_first_of("_(ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string::npos;
      if (symptom == nullptr || (!error.place.empty() && is_plain_word)) continue;
      const proto::Feature& feature = proto::feature_named(symptom->feature);
      if (feature.is_on(job.target) || !explained.insert(symptom).second) continue;
      advice.push_back(place + explain_missing_feature(name, feature, job, symptom->portable));
    }
    if (error.argument_types.starts_with("(__half *") ||
        error.argument_types.starts_with("(half *")) {
      if (error.text.find("\"atomicAdd\"") == std::string::npos || job.target.capability >= 70)
        continue;
      advice.push_back(concat(place, "atomicAdd of a half needs sm_70 or newer, but the target is ",
                              job.target.name(), ". Use kiln::atomic_add from <kiln/atomic.cuh>."));
    }
  }
  return advice;
}

}  // namespace kiln::server
