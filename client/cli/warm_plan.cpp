#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "client/cli/recording.hpp"
#include "client/cli/warm.hpp"
#include "client/internal/internal.hpp"
#include "proto/values/nvrtc_options.hpp"

namespace kiln::cli {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t max_combinations = 100'000;

std::string exact_name(const LibraryKernel& kernel) {
  return concat(kernel.library, ':', kernel.name);
}

std::string name_in(const std::string& define) {
  return define.substr(0, define.find('='));
}

// Each combination of the listed values, as defines. A parameter that `fixed` sets is left to it.
std::vector<Words> combinations_of(const LibraryKernel& kernel, const Words& fixed) {
  std::vector<Words> combinations = {{}};
  for (const auto& [name, values] : kernel.parameters) {
    const auto sets_it = [&](const std::string& define) { return name_in(define) == name; };
    if (std::ranges::any_of(fixed, sets_it)) continue;
    if (combinations.size() * values.size() > max_combinations) {
      throw Error(ErrorCode::limit_exceeded,
                  concat("The values of ", kernel.name, " make over ", max_combinations,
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
  return printable(concat(join(words, " "), " for ", target));
}

class Planner {
 public:
  Planner(const Client& client, const WarmOrder& order, const Request& options,
          proto::GathererPool& gatherers)
      : client_(client), order_(order), options_(options), gatherers_(gatherers) {}

  std::vector<WarmTask> plan() && {
    const bool needs_targets = order_.all || !order_.what.empty();
    for (const std::string& name :
         order_.targets.empty() && needs_targets ? Words{""} : order_.targets) {
      TargetFeatures target = client_.features(name, options_.without);
      if (std::ranges::count(targets_, target.target, &TargetFeatures::target) == 0)
        targets_.push_back(std::move(target));
    }

    for (auto& [request, kind] : read_recordings(order_.recordings))
      add_recorded(std::move(request), kind);
    const Words unlisted = order_.all ? add_libraries() : order_.what;
    for (const TargetFeatures& target : targets_) {
      for (const std::string& what : unlisted) add(what, nullptr, {}, target.target);
    }
    return std::move(tasks_);
  }

 private:
  void add(const std::string& what, const LibraryKernel* kernel, const Words& parameters,
           const std::string& target) {
    WarmTask& task = tasks_.emplace_back();
    task.label = label_of(what, options_.kernels, parameters, target);
    try {
      Request request = options_;
      request.source = Source::file_or_library(what);
      request.target = target;
      request.defines = defines_for(kernel);
      request.defines.insert(request.defines.end(), parameters.begin(), parameters.end());
      if (!client::internal::names_a_file(what) && request.link.empty())
        request.include_dirs.clear();
      task.call.emplace(request, gatherers_);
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
    const bool names_some = !std::ranges::all_of(order_.what, client::internal::names_a_file);
    Words unlisted = order_.what;
    std::vector<LibraryKernel> chosen;
    for (const LibraryKernel& kernel : listing.kernels) {
      const auto names_it = [&](const std::string& word) {
        return word == exact_name(kernel) || word == kernel.name || word == kernel.library;
      };
      if (names_some && std::ranges::none_of(order_.what, names_it)) continue;
      std::erase_if(unlisted, names_it);
      for (const auto& [name, values] : chosen.emplace_back(kernel).parameters)
        parameter_names_.insert(name);
    }

    for (const TargetFeatures& target : targets_) {
      for (const LibraryKernel& kernel : chosen) {
        if (!has_a_variant_for(kernel, target)) {
          tasks_.push_back(
              {.label = label_of(exact_name(kernel), {}, {}, target.target), .call = {}});
          continue;
        }
        for (const Words& parameters : combinations_of(kernel, options_.defines))
          add(exact_name(kernel), &kernel, parameters, target.target);
      }
    }
    return unlisted;
  }

  void add_recorded(proto::CompileRequest request, char kind) {
    if (request.call) return add_recorded_call(std::move(request));
    proto::TargetRequest& asked = request.target;
    if (!options_.toolchain.empty()) asked.toolchain = options_.toolchain;
    if (!options_.compiler.empty()) request.compiler = proto::parse_compiler(options_.compiler);
    asked.without.insert(asked.without.end(), options_.without.begin(), options_.without.end());
    if (!order_.targets.empty()) asked.device.reset();

    const std::string what(request.sources ? file_name_of(request.sources->main) : request.name);
    for (std::size_t i = 0; i < (order_.targets.empty() ? 1 : targets_.size()); ++i) {
      if (!order_.targets.empty()) asked.target = targets_[i].target;
      tasks_.push_back({.label = label_of(what, request.kernels, request.defines, asked.target),
                        .call = client::internal::PendingCompile(request),
                        .recorded_as = kind});
    }
  }

  // A program asks for PTX or for a cubin whatever its GPU is, so the option keeps its kind.
  void add_recorded_call(proto::CompileRequest request) {
    request.target.toolchain = options_.toolchain;
    const auto architectures = proto::NvrtcOptions::read(request.flags).architectures;
    const bool moves = !order_.targets.empty() && !architectures.empty();
    for (std::size_t i = 0; i < (moves ? targets_.size() : 1); ++i) {
      std::string target = "NVRTC's default target";
      for (const auto& [word, start, recorded] : architectures) {
        target = recorded;
        if (moves)
          target.replace(target.find('_') + 1, std::string::npos, targets_[i].target,
                         targets_[i].target.find('_') + 1);
        request.flags[word].replace(start, std::string::npos, target);
      }
      tasks_.push_back({.label = label_of(std::string(file_name_of(request.call->name)),
                                          request.kernels, {}, target),
                        .call = client::internal::PendingCompile(request)});
    }
  }

  // A define that fixes a parameter is not meant for the kernels that lack it.
  [[nodiscard]] Words defines_for(const LibraryKernel* kernel) const {
    Words defines = options_.defines;
    std::erase_if(defines, [&](const std::string& define) {
      const std::string name = name_in(define);
      return parameter_names_.contains(name) &&
             (kernel == nullptr ||
              std::ranges::count(kernel->parameters, name,
                                 [](const auto& each) { return each.first; }) == 0);
    });
    return defines;
  }

  const Client& client_;
  const WarmOrder& order_;
  const Request& options_;
  proto::GathererPool& gatherers_;
  std::vector<TargetFeatures> targets_;
  std::set<std::string> parameter_names_;  // Of the kernels that --all covers.
  std::vector<WarmTask> tasks_;
};

}  // namespace

std::vector<WarmTask> plan_warm_up(const Client& client, const WarmOrder& order,
                                   const Request& options, proto::GathererPool& gatherers) {
  return Planner(client, order, options, gatherers).plan();
}

}  // namespace kiln::cli
