#include "server/worker/link/link_run.hpp"

#include <algorithm>
#include <map>

#include "base/file.hpp"
#include "base/text.hpp"
#include "proto/values/limits.hpp"
#include "proto/values/target.hpp"
#include "server/worker/image/machine_code.hpp"
#include "server/worker/image/ptxas_log.hpp"
#include "server/worker/link/link_errors.hpp"
#include "server/worker/link/link_options.hpp"
#include "server/worker/link/side_link.hpp"

namespace kiln::server {
namespace {

using Sentences = std::vector<std::string>;

constexpr std::size_t early_listings = 4;

// NVVM takes LTO-IR that has a kernel and needs nothing for the whole program. It would drop the
// functions that other inputs call, and give inline functions copies of their variables.
constexpr const char* as_a_part = "-Xnvvm=--force-device-c";

bool is_of_runtime(const std::string& symbol) {
  return matches_any(symbol, "__cudaCDP* cuda*");
}

// Without the lines that only name the step that failed, or that report progress.
std::string without_chatter(const std::string& log) {
  std::string kept;
  for (const std::string& line : split(log, '\n')) {
    if (!line.starts_with("INFO: ") && !line.starts_with("ERROR NVJITLINK_") &&
        !line.starts_with("ERROR in nvvm") && !line.ends_with(": finish"))
      kept += line + '\n';
  }
  return kept;
}

class LinkRun {
 public:
  LinkRun(const NvJitLink& linker, std::vector<NvJitLink::Input> inputs,
          const orders::OrderT& order, const HasNoVariables& has_no_variables)
      : linker_(linker),
        inputs_(std::move(inputs)),
        order_(order),
        link_(*order.link),
        has_no_variables_(has_no_variables) {
    result_.options = options_for_linker(order.options, linker.version());
  }

  LinkResult carry_out() && {
    const Sentences faults = link();
    result_.outputs.succeeded = faults.empty();
    if (!faults.empty()) result_.outputs.log = join(faults, "\n");
    return std::move(result_);
  }

 private:
  Sentences link() {
    const int capability = proto::Target::parse(link_.target).capability;
    Sentences faults;
    for (const NvJitLink::Input& input : inputs_) {
      if (std::string fault = fault_of(input, capability, linker_.version()); !fault.empty())
        faults.push_back(std::move(fault));
    }
    if (!faults.empty()) return faults;

    // These run beside the link. A few are enough for it not to wait for one heavy input.
    for (const NvJitLink::Input& input :
         LinkInputs(inputs_).first(std::min(inputs_.size(), early_listings))) {
      if (input.kind == ObjectKind::ltoir) listings_.emplace(&input, list(input));
    }
    orders::LinkedT linked = link_with_ptx();
    if (std::ranges::any_of(undefined_in(linked.log), is_of_runtime)) {
      if (link_.device_runtime.empty())
        return {"It needs the device runtime, and the toolkit has no libcudadevrt.a."};
      result_.is_lean = false;
      linked = attempt_with_runtime();
    }

    faults = faults_in(linked);
    if (faults.empty()) faults = limits_of_result(linked.code, capability);
    result_.outputs.cubin = std::move(linked.code);
    result_.outputs.log = explained(linked.log);
    result_.options = options_for_code();
    return faults;
  }

  // The PTX is made on the side, since nvJitLink gives either that or a cubin.
  orders::LinkedT link_with_ptx() {
    optimises_ = has(ObjectKind::ltoir) || (link_.lto && has_containers());
    has_machine_code_ = has(ObjectKind::cubin) || has(ObjectKind::ptx);
    if (!optimises_ || has_machine_code_) return attempt(inputs_);
    SideLink whole(linker_, inputs_, options_with({"-lto", "-ptx"}));
    if (has_containers()) {  // There is PTX only if they all hold LTO-IR.
      result_.outputs.ptx = whole.wait().code;
      has_machine_code_ = result_.outputs.ptx.empty();
      return attempt(inputs_);
    }
    result_.is_lean = static_cast<bool>(has_no_variables_);
    orders::LinkedT linked = attempt(inputs_);
    const std::string& ptx = result_.outputs.ptx = whole.wait().code;
    if (!result_.is_lean || !linked.succeeded || (!ptx.empty() && has_no_variables_(ptx)))
      return linked;
    result_.is_lean = false;
    return attempt(inputs_);
  }

  [[nodiscard]] Sentences options_for_code() const {
    if (result_.is_lean) return options_with({"-lto", "-optimize-unused-variables"});
    if (!optimises_) return result_.options;
    return has_machine_code_ ? options_with({"-lto", as_a_part}) : options_with({"-lto"});
  }

  [[nodiscard]] bool has(ObjectKind kind) const {
    return std::ranges::count(inputs_, kind, &NvJitLink::Input::kind) > 0;
  }

  [[nodiscard]] bool has_containers() const {
    return has(ObjectKind::fatbin) || has(ObjectKind::host_object) || has(ObjectKind::archive);
  }

  [[nodiscard]] Sentences options_with(std::initializer_list<const char*> more) const {
    Sentences options = result_.options;
    options.insert(options.end(), more.begin(), more.end());
    return options;
  }

  // Only nvJitLink can tell whether a container holds LTO-IR, and with none it refuses -lto.
  orders::LinkedT attempt(LinkInputs inputs) {
    const Sentences options = options_for_code();
    const auto is_ltoir = [](const auto& input) { return input.kind == ObjectKind::ltoir; };
    orders::LinkedT linked = std::ranges::all_of(inputs, is_ltoir)
                                 ? linker_.link(inputs, options)
                                 : SideLink(linker_, inputs, options).wait();
    if (!optimises_ || linked.log.find("NO_MODULE_IN_PROGRAM") == std::string::npos) return linked;
    optimises_ = false;
    return attempt(inputs);
  }

  orders::LinkedT attempt_with_runtime() {
    const std::string runtime = read_file(link_.device_runtime, proto::limits::source_bytes).bytes;
    std::vector<NvJitLink::Input> inputs = inputs_;
    inputs.push_back({"libcudadevrt.a", runtime, ObjectKind::archive});
    result_.has_runtime = true;
    return attempt(inputs);
  }

  Sentences faults_in(const orders::LinkedT& linked) {
    if (static_cast<std::size_t>(linked.refused) < inputs_.size()) {
      return {explain_refusal(inputs_[static_cast<std::size_t>(linked.refused)],
                              without_chatter(linked.log), link_.target, linker_.version())};
    }
    // ptxas makes a variable that nothing defines, LTO drops a function that machine code also
    // defines, and it calls a function through a wrong prototype. None is an error to nvJitLink.
    const std::string& ptx = result_.outputs.ptx;
    std::set<std::string> undefined = undefined_in(linked.log);
    if (!ptx.empty() && !result_.has_runtime) undefined.merge(symbols_in_ptx(ptx).needed_variables);

    std::vector<Symbols> tables;
    tables.reserve(inputs_.size());
    for (const NvJitLink::Input& input : inputs_) tables.push_back(symbols_of(input));
    Sentences faults;
    if (!linked.succeeded || ptx.empty())
      faults = explain_defined_twice(defined_twice_in(linked.log), inputs_, tables);
    std::ranges::move(explain_undefined(undefined, inputs_, tables), std::back_inserter(faults));
    std::ranges::move(explain_mismatched(linked.log, inputs_, tables), std::back_inserter(faults));
    if (!faults.empty() || linked.succeeded) return faults;
    if (linked.crashed) return {"nvJitLink crashed. An object may be damaged."};
    return {explained(linked.log)};
  }

  // The PTX of one input, with the functions that no kernel of it calls.
  [[nodiscard]] SideLink list(const NvJitLink::Input& input) const {
    return {linker_, {&input, 1}, options_with({"-lto", "-ptx", as_a_part, "-Xnvvm=-opt=0"})};
  }

  // Empty if they cannot be read.
  Symbols symbols_of(const NvJitLink::Input& input) try {
    if (input.kind == ObjectKind::cubin) return symbols_in_cubin(input.bytes);
    if (input.kind == ObjectKind::ptx)
      return symbols_in_ptx(result_.parts.emplace_back(input.bytes));
    const auto early = listings_.find(&input);
    std::string ptx = (early != listings_.end() ? early->second.wait() : list(input).wait()).code;
    if (ptx.empty())
      return symbols_in_cubin(SideLink(linker_, {&input, 1}, options_with({"-r"})).wait().code);
    return symbols_in_ptx(result_.parts.emplace_back(std::move(ptx)));
  } catch (const Error&) {
    return {};
  }

  [[nodiscard]] Sentences limits_of_result(std::string_view cubin, int capability) const {
    if (std::string fault = fault_of_linked(cubin, inputs_, linker_.version()); !fault.empty())
      return {std::move(fault)};
    const bool has_ptx = !result_.outputs.ptx.empty();
    if (order_.passes->wants_ptx && (!has_ptx || result_.has_runtime)) {
      return {concat(has_ptx ? "The device runtime is machine code"
                             : "Only LTO-IR can be linked into PTX, and an input has none",
                     ". Ask for the target ", link_.target, '.')};
    }
    if (has_ptx || can_read_machine_code(capability)) return {};
    return {concat("Kiln cannot tell whether machine code for ", link_.target,
                   " syncs the grid. Link only sources and LTO-IR, without -G or --no-lto.")};
  }

  [[nodiscard]] std::string explained(const std::string& log) const {
    return explain_ptxas(without_chatter(log), result_.outputs.ptx, std::identity());
  }

  const NvJitLink& linker_;
  std::vector<NvJitLink::Input> inputs_;
  const orders::OrderT& order_;
  const orders::LinkT& link_;
  const HasNoVariables& has_no_variables_;
  std::map<const NvJitLink::Input*, SideLink> listings_;
  bool optimises_ = false;
  bool has_machine_code_ = false;  // Or PTX, which the linker assembles by itself.
  LinkResult result_;
};

}  // namespace

LinkResult run_linker(const NvJitLink& linker, std::vector<NvJitLink::Input> inputs,
                      const orders::OrderT& order, const HasNoVariables& has_no_variables) {
  return LinkRun(linker, std::move(inputs), order, has_no_variables).carry_out();
}

}  // namespace kiln::server
