#include "server/worker/tools/nvcc.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "base/text.hpp"
#include "proto/values/limits.hpp"
#include "proto/worker/channel.hpp"
#include "proto/worker/clock_trap.hpp"
#include "server/worker/sandbox/confine.hpp"
#include "server/worker/sandbox/system_calls.hpp"
#include "server/worker/tools/nvcc_child.hpp"
#include "server/worker/tools/nvcc_description.hpp"
#include "server/worker/tools/nvcc_kernel_names.hpp"

namespace kiln::server {
namespace {

using preload::Use;

constexpr std::string_view only_for_nvrtc =
    "--builtin-* --device-as-default-execution-space --device-int128 --device-float128 --minimal "
    "--ffinite-math-only --fno-signed-zeros";

// Of these NVRTC takes the last, while nvcc refuses the pair.
constexpr std::string_view error_numbers = "--display-error-number --no-display-error-number";

// nvcc defines a macro for each of these. Those come from the job's host options, if it asks for
// them, so that giving both to every source changes the meaning of none that compiles without.
constexpr std::string_view macros_of_allowances =
    "-D__CUDACC_EXTENDED_LAMBDA__ -D__CUDACC_RELAXED_CONSTEXPR__";

// `__FILE__` is a name in the trees, such as "@0/k.cu", and a source may include that. So the host
// compiler searches this folder, which has the trees and nothing else.
constexpr std::string_view folder_of_trees = "/kiln-trees";

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

void make_link(const std::string& target, const std::string& path) {
  if (::symlink(target.c_str(), path.c_str()) != 0) throw system_error("Cannot create " + path);
}

// The word after `option` in `command`, if it has that.
void set_value(Words& command, std::string_view option, const std::string& value) {
  const auto found = std::ranges::find(command, option);
  if (command.end() - found > 1) found[1] = value;
}

class NvccRun {
 public:
  NvccRun(const orders::OrderT& order, FileWatch& watch, orders::ReportT& report)
      : order_(order),
        nvcc_(*order.nvcc),
        watch_(watch),
        report_(report),
        outputs_(*report.outputs) {}

  Words run() {
    const Words macros = prepare();
    if (steps_.preprocess.empty()) return {};
    add_sources(macros);
    set_value(steps_.compile, "--orig_src_file_name", std::string(file_name_of(order_.main)));
    set_value(steps_.compile, "--orig_src_path_name", path_of(order_.main));
    outputs_.succeeded = step(steps_.preprocess) && !order_.skips_missing_headers &&
                         has_its_cccl() && step(steps_.compile) && assemble();
    return {join(steps_.preprocess, " "), join(steps_.compile, " "), join(steps_.assemble, " ")};
  }

 private:
  [[nodiscard]] bool wants_ltoir() const {
    return std::ranges::count(order_.options, "--dlink-time-opt") > 0;
  }

  // Gets the steps, and leaves this process able to do no more than run them. Gives the options
  // that are users' text, in the host compiler's spelling.
  Words prepare() {
    Words options = {"--extended-lambda", "--expt-relaxed-constexpr"};
    if (nvcc_.version >= 12090) options.emplace_back("--frandom-seed=1");
    Words macros;
    for (const std::string& option : order_.options) {
      const std::string value = option.substr(option.find('=') + 1);
      if (matches_any(option, "--define-macro=* --undefine-macro=*")) {
        macros.push_back(concat(option.starts_with("--define") ? "-D" : "-U", value));
      } else if (option.starts_with("--gpu-architecture=sm_")) {
        options.push_back(concat("-gencode=arch=compute_", value.substr(3), ",code=", value));
      } else if (option.starts_with("--warning-as-error=")) {
        options.push_back("--Werror=" + value);
      } else if (option == "--dlink-time-opt") {
        options.emplace_back("--relocatable-device-code=true");
      } else if (!matches_any(option, only_for_nvrtc)) {
        if (matches_any(option, error_numbers))
          std::erase_if(options, [](const std::string& earlier) {
            return matches_any(earlier, error_numbers);
          });
        options.push_back(option);
      }
    }

    if (::mkdir(scratch_.c_str(), 0700) != 0) throw system_error("Cannot make a scratch folder");
    make_link(nvcc_.preload, scratch_ + "/preload.so");
    Access access = access_for_steps();
    // To learn the host compiler's version, nvcc starts it through the shell.
    append(access.programs, {"/bin/sh", nvcc_.program});
    confine_to(access);
    limit_system_calls(Starts::programs);
    get_steps(options);
    // As nvcc has it for -dlto. The PTX is still made, and gives the name expressions' symbols.
    if (wants_ltoir() && !steps_.compile.empty())
      steps_.compile.insert(steps_.compile.end() - 2, {"-olto", ltoir_});
    for (const Words* command : {&steps_.preprocess, &steps_.compile, &steps_.assemble}) {
      for (const std::string& word : *command) {
        if (is_within(word, scratch_) && !files_.contains(word)) make_file(word);
      }
    }
    confine_to(access_for_steps());
    return macros;
  }

  // If nvcc refuses the options, there are no steps and the log says why.
  void get_steps(const Words& options) try {
    steps_ = ask_for_steps(nvcc_, options, scratch_);
  } catch (const Error& error) {
    // Unless this works, the fault is the machine's, and must not be cached as the request's.
    ask_for_steps(nvcc_, {}, scratch_);
    outputs_.log = concat("<command-line>: error: ", error.what(), '\n');
  }

  [[nodiscard]] Access access_for_steps() const {
    Access access = access_for(order_);
    for (const Words* paths :
         {&nvcc_.own_headers, &nvcc_.host_headers, &nvcc_.data_files, &nvcc_.libraries})
      append(access.readable, *paths);
    append(access.readable, {nvcc_.preload, "/etc/ld.so.cache", "/dev/urandom"});
    access.programs = nvcc_.programs;
    std::erase(access.programs, nvcc_.program);
    append(access.programs, nvcc_.loaders);
    access.scratch = scratch_;
    return access;
  }

  // The steps' files are in memory, since a container's /dev/shm is too small for PyTorch's headers
  // twice. Each program inherits them all. cicc goes by their names, so those are links.
  void make_file(const std::string& path) {
    const int file = (files_[path] = Descriptor(::memfd_create("nvcc", 0))).get();
    if (file < 0) throw system_error("Cannot make a file for nvcc");
    make_link(concat("/proc/self/fd/", file), path);
  }

  // Never relative: g++ would take "@0/k.cu" for a file of options.
  [[nodiscard]] std::string path_of(const std::string& name) const {
    const std::string path = watch_.sources().in_place(name);
    return path.starts_with('@') ? join_path(preload::working_folder, path) : path;
  }

  void add_sources(const Words& macros) {
    Words& command = steps_.preprocess;
    const Words output(command.end() - 2, command.end());
    command.resize(command.size() - 3);
    std::erase_if(command,
                  [](const std::string& word) { return matches_any(word, macros_of_allowances); });
    const auto name_for = [&](const std::string& folder) {
      return watch_.name_for(absolute_path(folder));
    };
    for (std::size_t at = 1; at < command.size(); ++at) {
      if (command[at].starts_with("-I")) command[at] = "-I" + name_for(command[at].substr(2));
      if (command[at - 1] == "-isystem") command[at] = name_for(command[at]);
    }

    Words folders;
    for (const std::string& folder : order_.source_dirs) folders.push_back("-I" + path_of(folder));
    const std::string device_headers = watch_.name_for(order_.include_dirs.front());
    folders.push_back("-I" + device_headers);
    command.insert(command.begin() + 1, folders.begin(), folders.end());
    append(
        command,
        {"-fno-canonical-system-headers", "-fno-diagnostics-show-caret", "-fno-show-column",
         concat("-fmacro-prefix-map=", preload::working_folder, "/@=@"),
         concat("-fmacro-prefix-map=", folder_of_trees, "/@=@"), concat("-iquote", folder_of_trees),
         "-include", device_headers + "/stand-ins/lane_masks.h"});
    if (order_.skips_missing_headers) append(command, {"-M", "-MG"});
    if (!order_.reads_clock) {
      for (const std::string_view macro : proto::clock_trap::macros)
        command.push_back(concat("-D", macro));
      append(command, {"-Wno-builtin-macro-redefined", "-D__TIME__=__k_()", "-D__DATE__=__k_()",
                       "-D__TIMESTAMP__=__k_()"});
    }
    append(command, nvcc_.host_options);
    append(command, macros);
    for (const std::string& file : order_.pre_includes)
      append(command, {"-include", path_of(file)});
    command.push_back(path_of(order_.main));
    append(command, output);

    if (order_.expressions.empty()) return;
    real_main_ = watch_.admit(path_of(order_.main), true);
    main_with_names_ = scratch_ + "/main.cu";
    write_file(main_with_names_, read_file(order_.main, proto::limits::source_bytes).bytes +
                                     text_for_names(order_.expressions, wants_ltoir()));
  }

  std::string find(Use use, const std::string& path, bool is_preprocessing) {
    if (is_within(path, folder_of_trees)) {
      const std::string rest = path.substr(folder_of_trees.size());
      const bool is_there = rest.empty() || rest.starts_with("/@");
      return is_there ? find(use, preload::working_folder + rest, is_preprocessing) : "";
    }
    // Later releases of cicc put the working folder, as they are told it, before a relative path.
    if (is_within(path, join_path(preload::working_folder, scratch_)))
      return find(use, path.substr(std::string_view(preload::working_folder).size() + 1),
                  is_preprocessing);
    const bool is_scratch = is_within(normal_path(path), scratch_);
    const bool is_data = matches_any(file_name_of(path), "specs *.bc") &&
                         std::ranges::count(nvcc_.data_files, absolute_path(path)) > 0;
    if (!is_preprocessing) {
      // Source files have no time or size to go into a line table.
      const bool is_own = is_scratch || is_data || path == "/dev/urandom" || use == Use::access;
      return is_own ? path : "";
    }
    if (use == Use::read && is_data) return path;
    const std::string real = watch_.admit(path, use == Use::read);
    if (use == Use::read && !main_with_names_.empty() && real == real_main_)
      return main_with_names_;
    // The driver looks for its own parts with these two.
    return real.empty() && use != Use::read && !path.starts_with(preload::working_folder) ? path
                                                                                          : real;
  }

  bool step(const Words& command) {
    Words environment = steps_.environment;
    std::erase_if(environment, [](const std::string& setting) {
      return matches_any(setting, "PATH=* LD_LIBRARY_PATH=*");
    });
    append(environment, nvcc_.environment);
    append(environment, {"TMPDIR=" + scratch_, concat("LD_PRELOAD=", scratch_, "/preload.so")});
    const Finished finished =
        run_child(command, environment, [&](Use use, const std::string& path) {
          return find(use, path, &command == &steps_.preprocess);
        });
    outputs_.log += finished.output;
    if (finished.status != 0) note_death(finished);
    return finished.status == 0;
  }

  // The toolkit's headers include CCCL's, which no scan of the request can see. The client sends
  // its own copies once it knows which, so compiling with the toolkit's would be wasted.
  bool has_its_cccl() {
    if (!nvcc_.own_cccl) return true;
    const orders::LookupsT lookups = watch_.lookups();
    for (const Words* paths : {&lookups.toolchain, &lookups.host}) {
      for (const std::string& spelled : *paths) {
        const std::string path = FileWatch::direct_path(spelled);
        for (const std::string& folder : nvcc_.own_headers) {
          const std::string name = is_within(path, folder) ? path.substr(folder.size()) : "";
          if (!matches_any(name, "/cub/* /cuda/* /nv/* /thrust/*") || !stamp_of(path)) continue;
          outputs_.log +=
              concat("<command-line>: error: ", name.substr(1), ": No such file or directory\n");
          return false;
        }
      }
    }
    return true;
  }

  // A program that died has said nothing lasting of the source. g++ reports cc1plus's death in
  // words.
  void note_death(const Finished& finished) {
    const auto says = [&](std::string_view words) {
      return finished.output.find(words) != std::string::npos;
    };
    if (WIFSIGNALED(finished.status)) report_.signal = WTERMSIG(finished.status);
    if (says(" signal terminated program ")) report_.signal = SIGKILL;
    report_.out_of_memory = report_.signal == SIGXFSZ || says("File size limit exceeded signal") ||
                            says("cc1plus: out of memory") || says("virtual memory exhausted") ||
                            says("error: out of memory") || says("ERROR: out of memory") ||
                            says("Memory allocation failure");
  }

  bool assemble() {
    const int ptx = files_.at(steps_.compile.back()).get();
    outputs_.ptx = contents_of(ptx);
    outputs_.symbols = take_symbols(outputs_.ptx, order_.expressions.size());
    if (wants_ltoir()) {
      outputs_.ltoir = contents_of(files_.at(ltoir_).get());
      return true;
    }
    write_file(steps_.compile.back(), outputs_.ptx);
    if (!step(steps_.assemble)) return false;
    outputs_.cubin = contents_of(files_.at(steps_.assemble.back()).get());
    return true;
  }

  const orders::OrderT& order_;
  const orders::NvccT& nvcc_;
  FileWatch& watch_;
  orders::ReportT& report_;
  orders::OutputsT& outputs_;
  std::string scratch_{proto::scratch_folder};
  std::string ltoir_ = scratch_ + "/kiln.ltoir";
  NvccSteps steps_;
  std::map<std::string, Descriptor> files_;
  std::string real_main_;
  std::string
      main_with_names_;  // Read in its place each time, or `#pragma once` would see two files.
};

}  // namespace

Words compile_with_nvcc(const orders::OrderT& order, FileWatch& watch, orders::ReportT& report) {
  Words commands = NvccRun(order, watch, report).run();
  replace_all(report.outputs->log, concat(folder_of_trees, "/@"),
              concat(preload::working_folder, "/@"));
  // As NVRTC has it, so that one reader serves both.
  replace_all(report.outputs->log, concat("ptxas ", proto::scratch_folder, "/kiln.ptx,"),
              "ptxas application ptx input,");
  return commands;
}

}  // namespace kiln::server
