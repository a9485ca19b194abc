#include "server/daemon/build/tasks.hpp"

#include "base/text.hpp"
#include "server/scan/survey.hpp"

namespace kiln::server {
namespace {

// Only assembling checks inline PTX and undefined functions, so a PTX target is assembled too.
std::string assembled_target(const Job& job) {
  proto::Target assembled = job.target;
  assembled.format = Format::cubin;
  return assembled.name();
}

Task task_of(const Job& job) {
  Task task{.sources = job.sources, .options = job.options, .names = job.kernels};
  task.added_options = {"--gpu-architecture=" + assembled_target(job)};
  const proto::Emit emit = job.switches.emit;
  if (emit != proto::Emit::code) {
    task.added_options.emplace_back(emit == proto::Emit::ltoir ? "--dlink-time-opt"
                                                               : "--relocatable-device-code=true");
  }
  for (const proto::Feature& feature : proto::all_features()) {
    task.added_options.push_back(
        concat("--define-macro=", feature.macro(), job.features.has(feature) ? "=1" : "=0"));
  }
  task.passes.inspect = true;
  task.passes.prune = job.switches.prune;
  task.passes.wants_ptx = job.target.format == Format::ptx && emit != proto::Emit::ltoir;
  task.passes.emit = static_cast<std::uint8_t>(emit);
  task.passes.keeps_dump_files = job.keeps_dump_files;
  return task;
}

}  // namespace

Task task_for_nvrtc(const Job& job) {
  Task task = task_of(job);
  if (job.switches.strict) return task;

  orders::DialectT& dialect = task.dialect.emplace();
  bool optimises = false;
  for (const std::string& option : job.host_options) {
    if (option.starts_with("-D")) {
      task.added_options.push_back("--define-macro=" + option.substr(2));
    } else if (option.starts_with("-O") && option != "-Ofast" && option != "-Os") {
      optimises = option != "-O0";
    } else if (!matches_any(option, "-fPI* -fpi*")) {
      dialect.host_flags = true;
    }
  }
  if (optimises) task.added_options.emplace_back("--define-macro=__OPTIMIZE__=1");
  dialect.standard_headers = includes_a_standard_header(job.sources);
  // The files of a link must agree on `int64_t`, since its type is in their symbols.
  dialect.host_integers = dialect.standard_headers || job.switches.emit != proto::Emit::code;
  dialect.cccl_headers = includes_cccl(job.sources);
  // These then overload the built-in ones, as they do under nvcc with no include.
  if (dialect.standard_headers && opens_std(job.sources))
    dialect.supplied = "#include <kiln-extremes.h>\n";
  dialect.main_knows_nvrtc = knows_nvrtc(job.sources.main_contents().text());
  // Which files are read is not known yet, so for now all are taken to be.
  std::vector<std::string> files;
  for (const auto& [path, entry] : job.sources.entries) files.push_back(path);
  dialect.nvrtc_folders = folders_that_know_nvrtc(job.sources, files);
  return task;
}

Task task_for_nvcc(const Job& job, orders::NvccT nvcc) {
  Task task = task_of(job);
  nvcc.host_options = job.host_options;
  nvcc.own_cccl = job.switches.own_cccl;
  task.nvcc = std::move(nvcc);
  return task;
}

Task task_for_linker(const Job& job, const Toolchain& toolchain) {
  Task task = task_of(job);
  orders::LinkT& link = task.link.emplace();
  for (const LinkInput& input : job.inputs) {
    orders::LinkInputT& added = *link.inputs.emplace_back(std::make_unique<orders::LinkInputT>());
    added.name = input.name;
    added.bytes = *input.bytes;
    added.is_artifact = input.is_artifact;
  }
  link.target = assembled_target(job);
  link.lto = job.switches.lto;
  link.device_runtime = toolchain.toolkit.device_runtime;
  link.lists_all_kernels = job.kernels.empty();
  return task;
}

}  // namespace kiln::server
