#include "server/compile/help.hpp"

#include <set>

#include "server/adapt/adapt.hpp"

namespace kiln::server {
namespace {

constexpr std::size_t most_rounds = 8;

}  // namespace

Helped compile_with_help(Job job, const std::function<Compiled(const Job&)>& attempt) {
  const bool strict = std::erase(job.options, strict_option) > 0;
  Compiled compiled = attempt(job);

  std::vector<std::string> notes;
  // A header that any attempt lacked would have made that attempt, and so the result, another.
  std::set<std::string> missing;
  while (!strict && compiled.artifact.failure && notes.size() < most_rounds) {
    std::optional<Adapted> adapted = adapt(job, compiled.artifact.log);
    if (!adapted) break;
    missing.insert(compiled.artifact.missing.begin(), compiled.artifact.missing.end());
    notes.push_back(std::move(adapted->note));
    job = std::move(adapted->job);
    compiled = attempt(job);
  }

  proto::Artifact& artifact = compiled.artifact;
  missing.insert(artifact.missing.begin(), artifact.missing.end());
  artifact.missing.assign(missing.begin(), missing.end());
  artifact.notes.insert(artifact.notes.begin(), notes.begin(), notes.end());
  if (artifact.failure) {
    for (const std::string& note : notes) artifact.failure->message += "\nnote: " + note;
  }
  return {std::move(compiled), std::move(job)};
}

}  // namespace kiln::server
