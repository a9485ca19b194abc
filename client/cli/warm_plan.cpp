#include <algorithm>
#include <set>

#include "client/cli/warm.hpp"
#include "proto/archive/archive.hpp"
#include "proto/archive/records.hpp"
#include "proto/text.hpp"
#include "proto/wire/decoder.hpp"

namespace kiln::cli {
namespace {

using proto::concat;
using Words = std::vector<std::string>;

constexpr std::size_t most_combinations = 100'000;

// Each combination of the listed values, as defines. A parameter that `fixed` sets is left to it.
std::vector<Words> combinations_of(const LibraryKernel& kernel, const Words& fixed) {
  std::vector<Words> combinations = {{}};
  for (const auto& [name, values] : kernel.parameters) {
    const auto sets_it = [&](const std::string& define) {
      return define.substr(0, define.find('=')) == name;
    };
    if (std::ranges::any_of(fixed, sets_it)) continue;
    if (combinations.size() * values.size() > most_combinations) {
      throw Error(ErrorCode::limit_exceeded,
                  concat("The values of ", kernel.name, " make over ", most_combinations,
                         " combinations. List fewer, or fix some with -D."));
    }
    std::vector<Words> longer;
    for (const Words& start : combinations) {
      for (const std::string& value : values)
        longer.emplace_back(start).push_back(concat(name, '=', value));
    }
    combinations = std::move(longer);
  }
  return combinations;
}

bool has_a_variant_for(const LibraryKernel& kernel, const TargetFeatures& target) {
  const auto is_on = [&](const std::string& name) {
    return std::ranges::count(target.features, std::pair(name, true)) > 0;
  };
  return std::ranges::any_of(kernel.requirements,
                             [&](const Words& needs) { return std::ranges::all_of(needs, is_on); });
}

std::string label_of(const std::string& what, const Words& kernels, const Words& defines,
                     const std::string& target) {
  Words words = {what};
  words.insert(words.end(), kernels.begin(), kernels.end());
  words.insert(words.end(), defines.begin(), defines.end());
  return proto::printable(concat(proto::join(words, " "), " for ", target));
}

class Planner {
 public:
  Planner(const Client& client, const WarmOrder& order, const Request& options,
          proto::FileCache& files)
      : client_(client), order_(order), options_(options), files_(files) {}

  std::vector<WarmTask> plan() && {
    const bool needs_targets = order_.all || !order_.what.empty();
    for (const std::string& name :
         order_.targets.empty() && needs_targets ? Words{""} : order_.targets) {
      TargetFeatures target = client_.features(name, options_.without);
      if (std::ranges::count(targets_, target.target, &TargetFeatures::target) == 0)
        targets_.push_back(std::move(target));
    }

    for (const std::string& path : order_.recordings) add_recording(path);
    const Words unlisted = order_.all ? add_libraries() : order_.what;
    for (const TargetFeatures& target : targets_) {
      for (const std::string& what : unlisted) add(what, {}, target.target);
    }
    return std::move(tasks_);
  }

 private:
  void add(const std::string& what, const Words& parameters, const std::string& target) {
    WarmTask& task = tasks_.emplace_back();
    task.label = label_of(what, options_.kernels, parameters, target);
    try {
      Request request = options_;
      request.source = source_for(what);
      request.target = target;
      request.defines.insert(request.defines.end(), parameters.begin(), parameters.end());
      if (!is_file(what)) request.include_dirs.clear();
      task.call.emplace(request, std::nullopt, files_);
    } catch (const Error& error) {
      task.error = error;
    }
  }

  // Adds the libraries and kernels that the order names, or else all. Gives its other words.
  Words add_libraries() {
    const Listing listing = client_.list();
    for (const std::string& problem : listing.problems) {
      tasks_.push_back(
          {.label = "a library", .call = {}, .error = Error(ErrorCode::invalid_argument, problem)});
    }
    const bool names_some = !std::ranges::all_of(order_.what, is_file);
    Words unlisted = order_.what;
    for (const TargetFeatures& target : targets_) {
      for (const LibraryKernel& kernel : listing.kernels) {
        const std::string exact = concat(kernel.library, ':', kernel.name);
        const auto names_it = [&](const std::string& word) {
          return word == exact || word == kernel.name || word == kernel.library;
        };
        if (names_some && std::ranges::none_of(order_.what, names_it)) continue;
        std::erase_if(unlisted, names_it);
        if (!has_a_variant_for(kernel, target)) {
          tasks_.push_back({.label = label_of(exact, {}, {}, target.target), .call = {}});
          continue;
        }
        for (const Words& parameters : combinations_of(kernel, options_.defines))
          add(exact, parameters, target.target);
      }
    }
    return unlisted;
  }

  void add_recording(const std::string& path) {
    proto::Decoder decoder;
    proto::read_archive(proto::ArchiveKind::recording, path, [&](proto::Record record) {
      if (record.kind == proto::record::restart) decoder = {};
      if (record.kind != proto::record::request && record.kind != proto::record::step) return;
      const std::string identity = record.bytes.substr(0, proto::record::request_digest_bytes);
      proto::Message message = decoder.message(record.bytes.erase(0, identity.size()));
      auto* request = std::get_if<proto::CompileRequest>(&message.body);
      if (request == nullptr || !replayed_.insert(identity).second) return;

      if (order_.targets.empty()) add_recorded(*request, record.kind);
      for (const TargetFeatures& target :
           order_.targets.empty() ? std::vector<TargetFeatures>() : targets_) {
        request->target.target = target.target;
        add_recorded(*request, record.kind);
      }
    });
  }

  void add_recorded(const proto::CompileRequest& request, char kind) {
    const std::string what(request.sources ? proto::file_name_of(request.sources->main)
                                           : request.name);
    tasks_.push_back(
        {.label = label_of(what, request.kernels, request.defines, request.target.target),
         .call = client::CompileCall(request),
         .may_lack_a_header = kind == proto::record::step});
  }

  const Client& client_;
  const WarmOrder& order_;
  const Request& options_;
  proto::FileCache& files_;
  std::vector<TargetFeatures> targets_;
  std::set<std::string> replayed_;
  std::vector<WarmTask> tasks_;
};

}  // namespace

std::vector<WarmTask> plan_warm_up(const Client& client, const WarmOrder& order,
                                   const Request& options, proto::FileCache& files) {
  return Planner(client, order, options, files).plan();
}

}  // namespace kiln::cli
