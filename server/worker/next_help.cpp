#include "server/worker/next_help.hpp"

#include <filesystem>

#include "proto/limits.hpp"
#include "proto/os/file.hpp"
#include "server/adapt/adapt.hpp"
#include "server/compile/compiler_log.hpp"

namespace kiln::server {

namespace fs = std::filesystem;

proto::SourceEntries read_trees(const std::string& folder) {
  proto::SourceEntries::Map entries;
  for (const fs::directory_entry& found : fs::recursive_directory_iterator(folder)) {
    proto::SourceEntry& entry = entries[found.path().lexically_relative(folder)];
    if (found.is_symlink()) {
      entry.link = fs::read_symlink(found).lexically_relative(folder);
    } else if (found.is_regular_file()) {
      entry.contents = std::make_shared<const proto::Contents>(
          proto::read_file(found.path(), 2 * proto::limits::source_bytes).bytes);
    }
  }
  return proto::SourceEntries(std::move(entries));
}

std::unique_ptr<orders::HelpT> next_help(const orders::OrderT& order, proto::SourceSet sources,
                                         std::string_view log) {
  Job job;
  job.sources = std::move(sources);
  job.kernels = order.expressions;
  job.options = order.job_options;
  std::optional<Adapted> adapted = adapt(job, tidy_log(log));
  if (!adapted) return nullptr;

  auto help = std::make_unique<orders::HelpT>();
  help->note = std::move(adapted->note);
  help->is_a_guess = adapted->is_a_guess;
  help->options = std::move(adapted->job.options);
  for (const auto& [path, entry] : adapted->job.sources.entries) {
    if (entry.contents == job.sources.entries.find(path)->second.contents) continue;
    help->paths.push_back(path);
    help->texts.push_back(entry.contents->text());
  }
  return help;
}

}  // namespace kiln::server
