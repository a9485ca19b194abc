#pragma once

#include <bit>
#include <vector>

#include <kiln/kernel.hpp>

#include "client/python/src/arrays.hpp"
#include "client/python/src/gil.hpp"

namespace kiln::python {

/// Chooses the stream of one launch, and orders the launch with the work on its arrays.
class StreamOrder {
 public:
  /// `stream` is the caller's, or None for that of the arrays' library.
  StreamOrder(nb::handle stream, int device);

  [[nodiscard]] std::optional<std::uintptr_t> given() const { return given_; }

  /// False if its library is on another stream than the arrays before it.
  [[nodiscard]] bool add(ArrayView& array, bool may_be_written);

  /// Gives the launch's stream, which now waits for the arrays' streams, and whether the per-thread
  /// stream must wait for it in turn. The launch's context must be current.
  [[nodiscard]] std::pair<std::uintptr_t, bool> join() const;

  /// Calls `queue` with the stream and without the GIL, since the driver blocks while its queue is
  /// full. `where` makes a ContextGuard for the launch's context.
  template <class Where, class Queue>
  void launch(const Where& where, const Queue& queue) const {
    const auto queue_on = [&](std::uintptr_t stream) {
      const WithoutGil released;
      queue(std::bit_cast<CUstream_st*>(stream));
    };
    if (!is_bare_zero_ && !must_finish_ && earlier_streams_.empty() && loans_.empty())
      return queue_on(chosen());

    const ContextGuard context(where);
    const auto [stream, joins_null_streams] = join();
    queue_on(stream);
    conclude(stream, joins_null_streams);
  }

 private:
  [[nodiscard]] std::uintptr_t chosen() const {
    return stream_ ? *stream_ : current_stream(device_);
  }
  [[nodiscard]] bool follow(std::uintptr_t stream);
  void conclude(std::uintptr_t stream, bool joins_null_streams) const;

  int device_;
  bool is_bare_zero_;  // That does not say which of the two default streams it means.
  std::optional<std::uintptr_t> given_;
  std::optional<std::uintptr_t> stream_;
  std::vector<std::uintptr_t> earlier_streams_;  // The launch waits for these.
  std::vector<nb::object> loans_;                // These must last until the kernel ends.
  bool must_finish_ = false;
};

}  // namespace kiln::python
