#include "server/compile/help.hpp"

#include <algorithm>
#include <set>

#include "proto/diagnostics.hpp"
#include "server/adapt/dialect.hpp"

namespace kiln::server {
namespace {

using Attempt = std::function<Compiled(const Job&)>;

constexpr std::size_t most_rounds = 24;

Job with_help(Job job, orders::HelpT& help) {
  proto::SourceEntries::Map entries = job.sources.entries.map();
  for (std::size_t i = 0; i < help.paths.size(); ++i) {
    entries.at(help.paths[i]).contents =
        std::make_shared<const proto::Contents>(std::move(help.texts.at(i)));
  }
  job.sources.entries = proto::SourceEntries(std::move(entries));
  job.options = std::move(help.options);
  return job;
}

// ptxas names lines of the PTX, and only line information leads from those to the source.
void place_ptxas_errors(Job job, proto::Artifact& artifact, const Attempt& attempt) {
  const auto from_ptxas = [](const proto::Artifact& one) {
    return std::ranges::any_of(proto::errors_in(one.log), &proto::Diagnostic::from_ptxas);
  };
  if (!from_ptxas(artifact) || job.has_debug_information()) return;
  job.options.emplace_back("--generate-line-info");
  job.wants_help = false;
  proto::Artifact again = attempt(job).artifact;
  if (!from_ptxas(again)) return;
  artifact.log = std::move(again.log);
  artifact.failure = std::move(again.failure);
}

}  // namespace

Helped compile_with_help(Job job, const Attempt& attempt) {
  job.wants_help = std::erase(job.options, strict_option) == 0;
  Compiled compiled = attempt(job);

  std::vector<std::string> notes;
  // A header that any attempt lacked would have made that attempt, and so the result, another.
  std::set<std::string> missing;
  std::optional<Helped> before_guessing;
  std::size_t notes_before_guessing = 0;
  while (true) {
    missing.insert(compiled.artifact.missing.begin(), compiled.artifact.missing.end());
    const std::shared_ptr<orders::HelpT> help = std::move(compiled.help);
    if (!help || notes.size() == most_rounds) break;
    if (help->is_a_guess && !before_guessing) {
      before_guessing = {compiled, job};
      notes_before_guessing = notes.size();
    }
    notes.push_back(std::move(help->note));
    job = with_help(std::move(job), *help);
    compiled = attempt(job);
  }
  // With no error left, a failure is the want of a kernel, and the guesses were right.
  if (before_guessing && !proto::errors_in(compiled.artifact.log).empty()) {
    compiled = std::move(before_guessing->compiled);
    job = std::move(before_guessing->job);
    notes.resize(notes_before_guessing);
  }

  if (auto note = job.wants_help ? note_of_nvcc_macros(job) : std::nullopt)
    notes.push_back(std::move(*note));

  proto::Artifact& artifact = compiled.artifact;
  place_ptxas_errors(job, artifact, attempt);
  artifact.missing.assign(missing.begin(), missing.end());
  artifact.notes.insert(artifact.notes.begin(), notes.begin(), notes.end());
  if (artifact.failure) {
    for (const std::string& note : notes) artifact.failure->message += "\nnote: " + note;
  }
  return {std::move(compiled), std::move(job)};
}

}  // namespace kiln::server
