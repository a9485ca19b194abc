#include "server/daemon/serve/sizes.hpp"

#include "base/text.hpp"
#include "proto/values/limits.hpp"

namespace kiln::server {
namespace {

struct TextBudget {
  std::size_t count = 0;
  std::size_t bytes = 0;

  void add(const std::string& word) { bytes += word.size(); }

  void add(const proto::Device& device) { add(device.name); }

  template <class Item>
  void add(const std::optional<Item>& item) {
    if (item) add(*item);
  }

  template <class Item>
  void add(const std::vector<Item>& items) {
    count += items.size();
    for (const Item& item : items) add(item);
  }

  void add(const proto::TargetRequest& target) {
    add_all(target.target, target.device, target.without, target.toolchain, target.visible_devices,
            target.device_order);
  }

  void add(const proto::CarriedKernel& carried) {
    add_all(carried.library, carried.kernel, carried.manifest);
  }

  void add(const proto::NvrtcCall& call) {
    add_all(call.build, call.library, call.builtins, call.name, call.header_names,
            call.working_folder, call.shell_folder, call.folders, call.folder_entries);
  }

  void add_all(const auto&... parts) { (add(parts), ...); }
};

}  // namespace

void require_within_limits(const proto::Body& request) {
  TextBudget words;
  if (const auto* asked = std::get_if<proto::CompileRequest>(&request)) {
    proto::require_linkable_count(asked->link.size());
    words.add_all(asked->name, asked->kernels, asked->target, asked->defines, asked->flags,
                  asked->carried, asked->call);
  }
  if (const auto* asked = std::get_if<proto::FeaturesRequest>(&request)) words.add(asked->target);
  if (const auto* asked = std::get_if<proto::TuneRequest>(&request)) words.add(asked->name);
  if (const auto* asked = std::get_if<proto::DoctorRequest>(&request))
    words.add_all(asked->devices, asked->visible_devices, asked->device_order);

  if (words.count <= proto::limits::words && words.bytes <= proto::limits::word_bytes) return;
  throw Error(ErrorCode::limit_exceeded,
              concat("The request has ", words.count, " kernel names, macros and flags, of ",
                     words.bytes, " bytes in all; the limits are ", proto::limits::words, " and ",
                     proto::limits::word_bytes, ". Put macros in a header."));
}

std::size_t weight_of(const proto::Body& reply) {
  constexpr std::size_t bytes_in_a_row = 512;
  std::size_t bytes = 4096;
  if (const auto* compiled = std::get_if<proto::CompileReply>(&reply)) {
    bytes += compiled->artifact->size();
    for (const std::string& entry : compiled->bundle_entries) bytes += entry.size();
    for (const proto::DumpFile& file : compiled->dump) bytes += file.bytes.size();
    for (const proto::InputReport& input : compiled->inputs) bytes += input.built.log.size();
  }
  if (const auto* failure = std::get_if<proto::Failure>(&reply)) bytes += failure->message.size();
  if (const auto* recalled = std::get_if<proto::RecallReply>(&reply))
    bytes += recalled->receipt.size();
  if (const auto* cache = std::get_if<proto::CacheReply>(&reply))
    bytes += cache->entries.size() * bytes_in_a_row;
  if (const auto* tuned = std::get_if<proto::TuneReply>(&reply)) {
    for (const auto& each : tuned->decisions) bytes += each->decision.size();
    if (tuned->faults) bytes += tuned->faults->decision.size();
  }
  if (const auto* listing = std::get_if<Listing>(&reply))
    bytes += listing->kernels.size() * bytes_in_a_row;
  if (const auto* doctor = std::get_if<proto::DoctorReply>(&reply))
    bytes += doctor->client_devices.size() * bytes_in_a_row;
  return bytes;
}

}  // namespace kiln::server
