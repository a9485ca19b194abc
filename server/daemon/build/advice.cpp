#include "server/daemon/build/advice.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "base/text.hpp"
#include "proto/values/diagnostics.hpp"
#include "proto/worker/channel.hpp"

namespace kiln::server {
namespace {

using DeclaredKernel = orders::DeclaredKernelT;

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
    {"fp8", "cvt with .e4m3x2*|cvt*.e4m3x2*|cvt*.e5m2x2*"},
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
std::vector<std::string> subjects_of(const proto::Diagnostic& error) {
  std::vector<std::string> names = proto::quoted_in(error.text);
  names.push_back(error.text.substr(0, error.text.find(' ')));
  if (!error.argument_types.empty()) names.front() += error.argument_types;
  return names;
}

const Symptom* symptom_of(const std::string& name) {
  const auto matches = [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  const auto* found = std::ranges::find_if(symptoms, [&](const Symptom& symptom) {
    return std::ranges::any_of(split(symptom.names, '|'), matches);
  });
  return found != symptoms.end() ? found : nullptr;
}

std::vector<DeclaredKernel> copy_of(const proto::DeclaredKernels& declared) {
  std::vector<DeclaredKernel> kernels;
  for (const auto& kernel : declared) kernels.push_back(*kernel);
  return kernels;
}

std::string list_of(const std::vector<DeclaredKernel>& kernels, bool with_parameters) {
  std::vector<std::string> names;
  for (const DeclaredKernel& kernel : kernels) {
    std::string name = concat(kernel.name, kernel.is_template ? "<...>" : "",
                              with_parameters ? kernel.parameters : "");
    if (std::ranges::find(names, name) == names.end()) names.push_back(std::move(name));
  }
  return join(names, ", ");
}

// The name expression that an error is about, if any. nvcc's has its place. NVRTC's follows the one
// that gives the cause, and quotes the expression token by token.
std::string expression_in(const proto::Diagnostic& error, const Job& job) {
  if (error.file == proto::kernel_names_file)
    return error.line - 1 < job.kernels.size() ? job.kernels[error.line - 1] : "";
  const std::vector<std::string> quoted = proto::quoted_in(error.text);
  if (!error.text.starts_with("Error in parsing name expression") || quoted.empty()) return {};
  const auto asked = std::ranges::find(job.kernels, without_spaces(quoted.front()), without_spaces);
  return asked != job.kernels.end() ? *asked : "";
}

std::string explain_expression(const proto::Diagnostic& error, std::string_view previous,
                               const Job& job, const proto::DeclaredKernels& declared) {
  const std::string expression = expression_in(error, job);
  if (expression.empty()) return {};
  const std::string_view cause = error.file == proto::kernel_names_file ? error.text : previous;
  const std::string name = expression.substr(0, expression.find('<'));
  const std::vector<DeclaredKernel> all = copy_of(declared);
  std::vector<DeclaredKernel> namesakes;
  std::vector<std::string> others;
  for (const DeclaredKernel& kernel : all) {
    if (kernel.name == name) namesakes.push_back(kernel);
    others.push_back(kernel.name);
  }

  if (namesakes.empty() && !all.empty()) {
    return concat("'", expression, "' names no kernel.", did_you_mean(name, others),
                  " The source declares ", list_of(all, false), ".");
  }
  if (!cause.starts_with("cannot determine which")) return {};
  if (namesakes.size() == 1 && namesakes.front().is_template) {
    return concat(name, " is a template, so name it with all its arguments, as in --kernel '", name,
                  "<...>'.");
  }
  return concat("'", expression, "' is overloaded: ", list_of(namesakes, true),
                ". Pick one with a cast, as in --kernel '(void (*)",
                namesakes.empty() ? "(int*)" : namesakes.front().parameters, ") ", expression,
                "'.");
}

bool defines_a_plain_word(const Job& job) {
  return std::ranges::any_of(job.options, [](const std::string& option) {
    return option.starts_with("--define-macro=") && !option.starts_with("--define-macro=_");
  });
}

std::string explain_other(const proto::Diagnostic& error, std::string_view previous, const Job& job,
                          const proto::DeclaredKernels& declared) {
  if (error.text.find("uses too much shared data") != std::string::npos) {
    return "A kernel can have at most 48 KiB of static shared memory. Make it dynamic: declare it "
           "`extern __shared__`, and give its size as the launch's shared_bytes.";
  }
  if (error.text.starts_with("Unresolved extern")) {
    return "Name the file that defines it with --link, or include that file.";
  }
  if (matches_any(error.missing_header(), "torch/* ATen/* c10/* THC/*")) {
    return "PyTorch's headers are not among the include folders. Give -I for each folder that "
           "`python -c 'from torch.utils.cpp_extension import include_paths; "
           "print(*include_paths())'` prints, and for "
           "Python's own headers. Kiln's Python package does that itself.";
  }
  if (error.missing_header().starts_with("curand"))
    return "The toolkit lacks cuRAND's headers. Among NVIDIA's wheels they are in nvidia-curand.";
  // The request's files have names in the trees, so an absolute one is the toolkit's or the
  // system's.
  const bool breaks_own_header =
      error.file.ends_with(builtin_header) ||
      (error.file.starts_with('/') && previous.empty() && error.text.starts_with("expected "));
  if (breaks_own_header && defines_a_plain_word(job)) {
    return "A macro of the request may have a name that the compiler's own headers use, as T, x, "
           "size, "
           "type and value are. Rename it, or #define it in the file.";
  }
  return explain_expression(error, previous, job, declared);
}

}  // namespace

std::string explain_no_kernel(const Job& job, const proto::DeclaredKernels& declared) {
  std::vector<DeclaredKernel> templates = copy_of(declared);
  std::erase_if(templates, [](const DeclaredKernel& kernel) { return !kernel.is_template; });
  const std::string text =
      concat(job.sources.main, " has no kernel when compiled for ", job.target.name(), ". ");
  if (templates.empty()) {
    return text +
           "An #if may leave a kernel out for this target, and a template must be named with "
           "--kernel.";
  }
  return concat(text, "It declares ", list_of(templates, false),
                ", and a template must be named with its arguments, as in --kernel '",
                templates.front().name, "<...>'.");
}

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

std::vector<std::string> advice_for(std::string_view log, const Job& job,
                                    const proto::DeclaredKernels& declared) {
  std::vector<std::string> advice;
  std::set<const Symptom*> explained;
  std::string previous;
  for (const proto::Diagnostic& error : proto::errors_in(log)) {
    const std::string place = error.place();
    if (std::string other =
            explain_other(error, std::exchange(previous, error.text), job, declared);
        !other.empty() && std::ranges::count(advice, other) == 0)
      advice.push_back(std::move(other));
    for (const std::string& name : subjects_of(error)) {
      const Symptom* symptom = symptom_of(name);
      // From the front end, a plain word like `match` is the user's own, and no instruction.
      const bool is_plain_word =
          name.find_first_of("_(ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string::npos;
      if (symptom == nullptr || (!error.from_ptxas && is_plain_word)) continue;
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
