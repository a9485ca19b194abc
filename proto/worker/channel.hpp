#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"
#include "base/file.hpp"
#include "proto/wire/flat.hpp"
#include "proto/worker/orders_generated.h"

/// How kilnd and kiln-worker talk.
///
/// `kiln-worker serve` is a fork server: it loads one NVRTC and forks a worker for each compile.
/// Its standard input is a packet socket. Each packet there asks for a worker, and brings two
/// sockets:
///
/// - The first goes to the worker, which reads one Order to the end and writes one Report.
/// - The *status socket* stays with the fork server, which writes the worker's pid and later its
///   wait status, an int each. When the daemon closes its end, by choice or by dying, the worker's
///   process group is killed.
namespace kiln::proto {

/// In an order's folder: the only place where nvcc's programs can make files.
constexpr std::string_view scratch_folder = "scratch";

/// The log places an error in name expression N of a task for nvcc at line N of this file.
constexpr std::string_view kernel_names_file = "<kernel names>";

/// A worker's stack. It is fixed, so that what compiles does not depend on the daemon's `ulimit`.
inline constexpr std::size_t stack_bytes = std::size_t{8} << 20U;

/// How a worker exits if it cannot write a report.
inline constexpr int out_of_stack_status = 20;
inline constexpr int out_of_memory_status = 21;

using DeclaredKernels = std::vector<std::unique_ptr<orders::DeclaredKernelT>>;

/// One number for a version of a file, or 0 if there is no such file.
std::uint64_t stamp_number(const std::optional<FileStamp>& stamp);

template <class Object>
std::string pack(const Object& object) {
  flat::Builder builder;
  builder.Finish(Object::TableType::Pack(builder, &object));
  return flat::finished(builder);
}

template <class Object>
Object unpack(const std::string& bytes) {
  using Table = typename Object::TableType;
  const auto verified = flat::Verified::as<Table>(bytes, nullptr, "message from a worker");
  return flat::unpack(*flatbuffers::GetRoot<Table>(bytes.data()));
}

/// Sends one byte with up to two descriptors. False if the other side is gone.
bool send_descriptors(int socket, std::span<const int> descriptors);

/// Nothing if the other side is gone.
std::optional<std::vector<Descriptor>> receive_descriptors(int socket);

/// False if the other side is gone or the deadline passes.
bool send_all(int socket, std::string_view bytes, Deadline deadline = Deadline::max());

}  // namespace kiln::proto
