#pragma once

#include <functional>
#include <string>

#include "base/descriptor.hpp"
#include "proto/worker/channel.hpp"
#include "proto/worker/source_pack.hpp"
#include "server/worker/tools/nvrtc.hpp"

namespace kiln::server {

/// The orders that one worker gets: a whole compile, or the parts of one and then its last stage.
/// Between two parts the worker is paused, and forks if the daemon asks. Each fork goes on from
/// there with orders of its own, so any call that waits for an order can return in a new process.
class Stages {
 public:
  /// What a compile does at each stage.
  struct Steps {
    /// The text that NVRTC is to have read by the end of the current order.
    std::function<std::string()> source;
    /// Those in the toolchain since the last pause, and all those in the sources.
    std::function<orders::LookupsT()> lookups;
  };

  Stages(const Nvrtc& nvrtc, Descriptor line) : nvrtc_(nvrtc), line_(std::move(line)) {}

  /// Ends the process if the daemon is gone.
  void await_order();

  /// Both stay the same objects, and hold the current order's values.
  [[nodiscard]] const orders::OrderT& order() const { return order_; }
  [[nodiscard]] const proto::SourcePack& files() const { return files_; }

  /// Takes NVRTC through all the stages, with the last one's name expressions. `input` has neither
  /// those nor a source.
  proto::NvrtcResult compile(Nvrtc::Input input, std::span<const std::string> options,
                             const Steps& steps);

  void answer(const orders::ReportT& report);

 private:
  void fork(proto::Packet packet);
  void pause(const Steps& steps, bool has_ended);

  const Nvrtc& nvrtc_;
  Descriptor line_;
  Descriptor reply_;
  orders::OrderT order_;
  proto::SourcePack files_;
};

/// Whether a compile of this NVRTC that is fed in pieces gives `expected`, as it does in one piece.
/// It tries that in a child process.
bool can_be_paused(const Nvrtc& nvrtc, const Nvrtc::Input& input,
                   std::span<const std::string> options, const proto::NvrtcResult& expected);

}  // namespace kiln::server
