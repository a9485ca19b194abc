#pragma once

#include <array>
#include <memory_resource>
#include <vector>

#include <kiln/facts.hpp>

#include "client/python/src/stream_order.hpp"
#include "client/python/src/types.hpp"

namespace kiln::python {

/// The parameters of a kernel.
struct Signature {
  /// `kernel` must outlive it.
  explicit Signature(const KernelInfo& kernel);

  const KernelInfo* info;
  std::vector<ParameterType> types;

  /// Gives the fields of a struct, as kiln._structs.Layouts does. It may be null.
  nb::object layouts;
  std::string_view key;  ///< Of the code whose layouts those must be.

  /// The caller of Ops counts its arguments in another way, and can choose no other kernel.
  bool is_built_in = false;
};

/// Python's values for one launch, as the driver takes them.
class Arguments {
 public:
  /// Raises an error that names the parameter, if it cannot take its value.
  Arguments(const Signature& signature, int device, nb::handle values, nb::handle stream);

  [[nodiscard]] const void* const* pointers() const { return pointers_.data(); }
  [[nodiscard]] const StreamOrder& order() const { return order_; }

 private:
  class Conversion;

  const Signature& signature_;
  int device_;
  nb::tuple values_;  // A list could change while its items are converted.
  StreamOrder order_;
  std::array<std::byte, 512> room_{};
  std::pmr::monotonic_buffer_resource memory_{room_.data(), room_.size()};
  std::pmr::vector<const void*> pointers_;
};

}  // namespace kiln::python
