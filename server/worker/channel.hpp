#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/os/descriptor.hpp"
#include "proto/os/file.hpp"
#include "proto/wire/flat.hpp"
#include "server/worker/orders_generated.h"

/// How kilnd and kiln-worker talk.
///
/// `kiln-worker serve` is a zygote: it loads one NVRTC and forks once for each compile. Its
/// standard input is a packet socket, on which each packet asks for a fork and brings two sockets:
///
/// - The *line* goes to the fork. It reads one Order to the end and writes one Report.
/// - The *leash* stays with the zygote, which writes the fork's pid and later its wait status, an
///   int each. When the daemon lets go of its end, by choice or by dying, the fork's process group
///   is killed.
namespace kiln::server {

/// In an order's folder: the only place where nvcc's programs can make files.
constexpr std::string_view scratch_folder = "scratch";

/// One number for a version of a file, or 0 if there is no such file.
std::uint64_t stamp_number(const std::optional<proto::FileStamp>& stamp);

template <class Object>
std::string pack(const Object& object) {
  proto::flat::Builder builder;
  builder.Finish(Object::TableType::Pack(builder, &object));
  return proto::flat::finished(builder);
}

template <class Object>
Object unpack(const std::string& bytes) {
  Object object;
  using Table = typename Object::TableType;
  const auto verified = proto::flat::Verified::as<Table>(bytes, nullptr, "message from a worker");
  flatbuffers::GetRoot<Table>(bytes.data())->UnPackTo(&object);
  return object;
}

/// Sends one byte with up to two descriptors. False if the other side is gone.
bool send_descriptors(int socket, std::span<const int> descriptors);

/// Nothing if the other side is gone.
std::optional<std::vector<proto::Descriptor>> receive_descriptors(int socket);

/// False if the other side is gone or the deadline passes.
bool send_all(int socket, std::string_view bytes,
              proto::Deadline deadline = proto::Deadline::max());

}  // namespace kiln::server
