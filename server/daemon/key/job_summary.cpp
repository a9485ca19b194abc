#include "server/daemon/key/job_summary.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "server/daemon/key/call_key.hpp"
#include "server/daemon/key/key.hpp"

namespace kiln::server {
namespace {

using Words = std::vector<std::string>;

// Adds a clause for each word that `some` has and `others` lacks.
void add_extras(Words& clauses, const Words& some, const Words& others, std::string_view before,
                std::string_view after) {
  const std::set<std::string_view> known(others.begin(), others.end());
  for (const std::string& word : some) {
    if (!known.contains(word)) clauses.push_back(concat(before, word, after));
  }
}

std::string show_kernels(const Words& kernels) {
  return kernels.empty() ? "all that are no templates" : join(kernels, " and ");
}

// The options, and the switches as the command spells them.
Words as_given(const JobSummary& summary) {
  Words words = summary.options;
  words.insert(words.end(), summary.host_options.begin(), summary.host_options.end());
  if (!summary.switches.prune) words.emplace_back("--no-prune");
  if (summary.switches.strict) words.emplace_back("--strict");
  if (summary.switches.compiler != proto::Compiler::automatic)
    words.push_back(concat("--compiler=", name_of(summary.switches.compiler)));
  if (summary.switches.emit != proto::Emit::code)
    words.push_back(concat("--emit=", name_of(summary.switches.emit)));
  if (summary.switches.is_link) words.emplace_back(summary.switches.lto ? "--link" : "--no-lto");
  return words;
}

Digest inputs_digest(std::span<const LinkInput> inputs) {
  Hasher hasher;
  for (const LinkInput& input : inputs) hasher.add(input.name).add(input.key);
  return hasher.finish();
}

void compare_files(Words& clauses, const JobSummary& now, const JobSummary& before) {
  const std::size_t count = clauses.size();
  for (const auto& [path, mark] : now.files) {
    const auto old = before.files.find(path);
    if (old == before.files.end()) {
      clauses.push_back(path + " is new");
    } else if (old->second != mark) {
      clauses.push_back(path + " has changed");
    }
  }
  for (const auto& [path, mark] : before.files) {
    if (!now.files.contains(path)) clauses.push_back(path + " is no longer included");
  }
  if (now.include_dirs != before.include_dirs ||
      (clauses.size() == count && now.sources != before.sources)) {
    clauses.emplace_back("the include folders or pre-included files differ");
  }
}

}  // namespace

JobSummary JobSummary::in_brief(const Job& job) {
  if (job.call) return summary_of_call(job);
  JobSummary summary;
  summary.target = job.target.name();
  summary.without = job.features.turned_off(job.target);
  summary.options = job.options;
  summary.kernels = job.kernels;
  summary.sources = job.switches.is_link ? inputs_digest(job.inputs) : sources_digest(job.sources);
  summary.places = job.sources.places;
  summary.host_options = job.host_options;
  summary.switches = job.switches;
  for (const auto& [folder, entry] : job.sources.aliases) summary.aliases.push_back(folder);
  return summary;
}

JobSummary JobSummary::of(const Job& job) {
  JobSummary summary = in_brief(job);
  summary.main = job.call ? job.call->name : job.sources.main;
  if (job.call) return summary;
  for (const LinkInput& input : job.inputs) summary.files[input.name] += input.key.substr(0, 16);
  if (job.switches.is_link) return summary;
  summary.include_dirs = job.sources.include_dirs;
  for (const auto& [path, entry] : job.sources.entries) {
    if (entry.is_folder()) continue;
    summary.files[path] =
        entry.contents ? to_hex(std::span(digest_of(*entry.contents)).first(8)) : entry.link;
  }
  return summary;
}

Words differences(const JobSummary& now, const JobSummary& before) {
  Words clauses;
  if (now.target != before.target)
    clauses.push_back(concat("the target is ", now.target, ", not ", before.target));
  add_extras(clauses, now.without, before.without, "the feature ", " is turned off");
  add_extras(clauses, before.without, now.without, "the feature ", " is not turned off");
  if (now.kernels != before.kernels) {
    clauses.push_back(concat("the kernels are ", show_kernels(now.kernels), ", not ",
                             show_kernels(before.kernels)));
  }

  const std::size_t count = clauses.size();
  const Words options = as_given(now);
  const Words earlier = as_given(before);
  add_extras(clauses, options, earlier, "the option ", " is new");
  add_extras(clauses, earlier, options, "the option ", " is gone");
  if (clauses.size() == count && options != earlier) {
    clauses.emplace_back("the options are in another order");
  }
  if (now.main.empty()) return clauses;
  compare_files(clauses, now, before);
  if (now.places != before.places && now.options == before.options)
    clauses.emplace_back("the files lie in other folders, which debug information names");
  return clauses;
}

std::string show_differences(Words clauses) {
  constexpr std::size_t max_shown = 6;
  if (const std::size_t count = clauses.size(); count > max_shown) {
    clauses.resize(max_shown - 1);
    clauses.push_back(concat("and ", count - clauses.size(), " more"));
  }
  return join(clauses, "; ");
}

}  // namespace kiln::server
