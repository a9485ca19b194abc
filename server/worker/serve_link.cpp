#include "server/worker/serve_link.hpp"

#include <algorithm>
#include <deque>

#include "proto/source/encoding.hpp"
#include "proto/source/source_set.hpp"
#include "proto/worker/channel.hpp"
#include "server/worker/image/cubin.hpp"
#include "server/worker/image/inspect.hpp"
#include "server/worker/image/line_table.hpp"
#include "server/worker/image/ptx.hpp"
#include "server/worker/image/user_words.hpp"
#include "server/worker/link/link_run.hpp"
#include "server/worker/link/namesakes.hpp"
#include "server/worker/passes.hpp"
#include "server/worker/prune/prune.hpp"
#include "server/worker/prune/unused_variables.hpp"
#include "server/worker/sandbox/confine.hpp"
#include "server/worker/sandbox/fatal_signals.hpp"
#include "server/worker/sandbox/system_calls.hpp"
#include "server/worker/signatures/parameters.hpp"

namespace kiln::server {
namespace {

using Compiled = std::deque<proto::Artifact>;

// PTX is saved in as many ways as any text, and programs often keep the NUL that ends it.
void tidy_if_text(std::string& bytes) {
  const ObjectKind kind = kind_of_object(bytes);
  if (kind != ObjectKind::ptx && kind != ObjectKind::unknown) return;
  bytes = proto::plain_text(std::move(bytes));
  bytes.erase(bytes.find_last_not_of('\0') + 1);
}

proto::Outline outline_of(const Compiled& sources) {
  proto::Outline all;
  for (const proto::Artifact& source : sources) {
    std::ranges::copy(source.outline.kernels, std::back_inserter(all.kernels));
    std::ranges::copy(source.outline.words, std::back_inserter(all.words));
  }
  return all;
}

// What the inputs say of their own kernels and variables.
Inventory inventory_of(const Compiled& sources, std::span<const std::string> ptx_parts) {
  Inventory all;
  const auto add = [&](const auto& part) {
    std::ranges::copy(part.kernels, std::back_inserter(all.kernels));
    std::ranges::copy(part.variables, std::back_inserter(all.variables));
  };
  for (const proto::Artifact& source : sources) {
    if (source.emit == proto::Emit::relocatable) add(source);
  }
  for (const std::string& ptx : ptx_parts) add(read_ptx(ptx));
  return all;
}

// Of an object nothing is known beforehand.
bool expects_no_variables(const orders::OrderT& order, const Compiled& sources) {
  const auto seems_to_have_none = [](const proto::Artifact& source) {
    return source.emit == proto::Emit::ltoir && !source.outline.declares_variables;
  };
  const auto may_mark_one = [](const std::string& option) {
    return option.find("=__") != std::string::npos || option.find(" __") != std::string::npos;
  };
  return order.passes->prune && !order.passes->wants_ptx &&
         std::ranges::none_of(order.options, may_mark_one) &&
         !proto::has_debug_information(order.options) &&
         std::ranges::count_if(sources, seems_to_have_none) == std::ssize(order.link->inputs);
}

Inventory finish_linked(const orders::OrderT& order, const Compiled& sources,
                        const IsUsersWord& is_users, LinkResult& result) {
  std::string& cubin = result.outputs.cubin;
  std::string& ptx = result.outputs.ptx;
  if (order.passes->wants_ptx) cubin.clear();
  if (proto::has_debug_information(order.options)) {
    unescape_line_table(cubin, ptx);
  } else if (order.passes->prune && !result.is_lean) {
    if (ptx.empty() || result.has_runtime) {
      prune_linked(cubin, is_users);
    } else {
      prune(cubin, ptx, {}, is_users);
    }
  }
  Inventory inventory = ptx.empty()
                            ? inspect_linked(cubin, inventory_of(sources, result.parts), is_users)
                            : inspect(cubin, ptx, is_users);
  result.outputs.log +=
      hide_namesakes(inventory, cubin.empty() ? read_ptx(ptx) : read_cubin(cubin));
  for (KernelInfo& kernel : inventory.kernels)
    kernel.stateless = kernel.stateless && !result.has_runtime;
  return inventory;
}

orders::ReportT link(const NvJitLink& linker, const orders::OrderT& order) {
  cap_memory(order.memory_limit);
  confine_to({.readable = {order.link->device_runtime}});
  catch_fatal_signals();
  limit_system_calls(Starts::children);

  Compiled sources;
  std::vector<NvJitLink::Input> inputs;
  for (const auto& input : order.link->inputs) {
    std::string& bytes = input->is_artifact
                             ? sources.emplace_back(proto::decode_artifact(input->bytes)).code
                             : input->bytes;
    tidy_if_text(bytes);
    inputs.push_back({input->name, bytes, kind_of_object(bytes)});
  }
  proto::Outline outline = outline_of(sources);
  UserWords words(std::move(outline.words));
  HasNoVariables has_no_variables;
  if (expects_no_variables(order, sources)) {
    has_no_variables = [&](std::string_view ptx) {
      return are_all_idle_constants(ptx, inspect({}, ptx, std::ref(words)).variables);
    };
  }
  LinkResult result = run_linker(linker, std::move(inputs), order, has_no_variables);

  proto::Artifact facts;
  if (order.passes->keeps_dump_files)
    facts.dump_files = dump_files_of(result.options, result.outputs, order.passes->wants_ptx);
  if (result.outputs.succeeded) {
    Inventory inventory = finish_linked(order, sources, std::ref(words), result);
    if (order.link->lists_all_kernels) std::erase_if(inventory.kernels, is_toolkit_kernel);
    describe_parameters(inventory.kernels, outline.kernels);
    facts.kernels = std::move(inventory.kernels);
    facts.variables = std::move(inventory.variables);
  }
  if (!order.passes->wants_ptx) result.outputs.ptx.clear();
  abridge(result.outputs.log);

  orders::ReportT report;
  report.outputs = std::make_unique<orders::OutputsT>(std::move(result.outputs));
  report.lookups = std::make_unique<orders::LookupsT>();
  if (result.has_runtime) report.lookups->toolchain = {order.link->device_runtime};
  report.facts = proto::encode_artifact(facts);
  return report;
}

}  // namespace

void serve_link(const NvJitLink& linker, Descriptor line) {
  const std::optional<proto::Packet> packet = proto::receive_packet(line.get());
  if (!packet) return;
  line.close();
  const int socket = packet->first.get();
  const orders::ReportT report = report_of([&] {
    return link(linker, proto::unpack<orders::OrderT>(
                            read_until_closed(socket, Deadline::max()).value_or("")));
  });
  proto::send_all(socket, proto::pack(report));
}

}  // namespace kiln::server
