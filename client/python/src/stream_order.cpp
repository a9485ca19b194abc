#include "client/python/src/stream_order.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

namespace kiln::python {
namespace {

nb::object ordering(const char* name) {
  return nb::module_::import_("kiln._ordering").attr(name);
}

// The legacy stream is both 0 and 1.
std::uintptr_t usual_name(std::uintptr_t stream) {
  return stream == 1 ? 0 : stream;
}

}  // namespace

StreamOrder::StreamOrder(nb::handle stream, int device)
    : device_(device),
      is_bare_zero_(PyLong_CheckExact(stream.ptr()) && PyObject_Not(stream.ptr()) == 1),
      given_(stream.is_none() ? std::nullopt : std::optional(stream_handle(stream))),
      stream_(given_) {}

bool StreamOrder::add(ArrayView& array, bool may_be_written) {
  using enum ArrayView::Order;
  if (array.stream) array.stream = usual_name(*array.stream);
  if (!given_ && array.stream) return follow(*array.stream);
  if (array.order == by_caller) return true;
  if (array.stream) {
    if (*array.stream == usual_name(*stream_)) return true;
    if (std::ranges::count(earlier_streams_, *array.stream) == 0)
      earlier_streams_.push_back(*array.stream);
  } else if (array.order == by_library && !given_) {
    if (!follow(0)) return false;
    // Nothing can make its library's next read wait for the kernel.
    must_finish_ = must_finish_ || may_be_written;
  }
  loans_.push_back(std::move(array.loan));
  return true;
}

bool StreamOrder::follow(std::uintptr_t stream) {
  if (!stream_) stream_ = stream;
  return stream_ == stream;
}

std::pair<std::uintptr_t, bool> StreamOrder::join() const {
  std::optional<std::uintptr_t> null_stream;
  if (is_bare_zero_)
    null_stream = nb::cast<std::optional<std::uintptr_t>>(ordering("null_stream")());
  const std::uintptr_t stream = null_stream.value_or(chosen());
  for (const std::uintptr_t earlier : earlier_streams_) ordering("wait")(stream, earlier);
  return {stream, null_stream == 0U};
}

void StreamOrder::conclude(std::uintptr_t stream, bool joins_null_streams) const {
  if (joins_null_streams) ordering("join_null_streams")();
  if (must_finish_) {
    ordering("finish")(stream);
  } else if (!loans_.empty()) {
    ordering("keep")(stream, loans_);
  }
}

}  // namespace kiln::python
