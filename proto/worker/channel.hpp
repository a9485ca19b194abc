#pragma once

#include <algorithm>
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
/// `kiln-worker serve` is a fork server: it loads one NVRTC and forks workers. It and each worker
/// have a packet socket, their *line*, on which the daemon sends a Command with two descriptors.
///
/// A worker's *status socket* is held by the fork server, which writes the worker's pid and later
/// its wait status, an int each. When the daemon closes its end, by choice or by dying, the
/// worker's process group is killed.
namespace kiln::proto {

enum class Command : char {
  /// To the fork server, with the new worker's line and its status socket. To a paused worker, with
  /// the new worker's line and a *birth socket*, to which the new worker writes its pid.
  fork,

  /// The same to a paused worker that will go on, for a fork that stays paused.
  leave_fork,

  /// To the fork server, with the other end of a birth socket and the new worker's status socket.
  adopt,

  /// To a worker, with a socket and a source pack. It reads one Order from that socket to its end,
  /// and writes one Report.
  order,
};

struct Packet {
  Command command = Command::fork;
  Descriptor first;
  Descriptor second;
};

/// A compile with more name expressions, or a longer main file, cannot be paused.
inline constexpr std::size_t max_paused_expressions = 64;
inline constexpr std::size_t max_paused_source = std::size_t{8} << 20U;

/// In an order's folder: the only place where nvcc's programs can make files.
constexpr std::string_view scratch_folder = "scratch";

/// The log places an error in name expression N of a task for nvcc at line N of this file.
constexpr std::string_view kernel_names_file = "<kernel names>";

/// A worker's stack. It is fixed, so that what compiles does not depend on the daemon's `ulimit`.
inline constexpr std::size_t stack_bytes = std::size_t{8} << 20U;

inline constexpr std::size_t least_spare_heap = std::size_t{16} << 20U;

/// A worker that waits for an order takes so much new heap ahead of it. What NVRTC needs at the end
/// of a source grows with what it has read.
constexpr std::size_t spare_heap_bytes(std::size_t heap) {
  return std::max(least_spare_heap, heap / 6);
}

/// How a worker exits if it cannot write a report.
inline constexpr int out_of_stack_status = 20;
inline constexpr int out_of_memory_status = 21;
inline constexpr int declined_status = 22;
inline constexpr int first_signal_status = 128;

using DeclaredKernels = std::vector<std::unique_ptr<orders::DeclaredKernelT>>;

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

/// False if the other side is gone.
bool send_packet(int line, Command command, int first, int second);

/// Nothing if the other side is gone. A process that is out of descriptors gets fewer than two.
std::optional<Packet> receive_packet(int line);

bool send_number(int socket, int number);
std::optional<int> receive_number(int socket, Deadline deadline);

/// False if the other side is gone or the deadline passes.
bool send_all(int socket, std::string_view bytes, Deadline deadline = Deadline::max());

}  // namespace kiln::proto
