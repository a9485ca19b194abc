#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <kiln/request.hpp>
#include <kiln/tuner.hpp>

#include "proto/values/expression.hpp"

namespace kiln::client::tune {

/// A configuration, as the place of each parameter's value.
using Row = std::vector<std::uint16_t>;

/// A Space, checked and applied to a request for one target. It needs neither daemon nor GPU.
class Candidates {
 public:
  /// A feature that `target` does not list is off. Throws Error if the space is malformed.
  Candidates(Request request, const Space& space, const TargetFeatures& target);

  /// The first `most` that the restrictions allow. Throws Error if there is none, or too many.
  [[nodiscard]] std::vector<Row> rows(std::size_t most = SIZE_MAX) const;

  /// Nothing unless `values` are a configuration that the restrictions allow.
  [[nodiscard]] std::optional<Row> row_of(const std::vector<std::string>& values) const;

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::vector<std::string> values(const Row& row) const;
  [[nodiscard]] Config config(const Row& row) const;
  [[nodiscard]] Request request(const Row& row) const;

  /// `launch`, with what the space says of this row.
  [[nodiscard]] LaunchDefaults launch(const Row& row, LaunchDefaults launch) const;

  /// All that tells this space from another, but for the request of its first row.
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  struct Axis {
    /// The number of values if it is none of them.
    [[nodiscard]] std::uint16_t place_of(const std::string& value) const;

    std::string name;
    std::vector<std::string> values = {};
    bool is_macro = true;
  };
  using Operands = std::vector<proto::Operand>;
  class Walk;

  void add_listed(const std::vector<Config>& configs);
  void add_axis(const std::string& name, const std::vector<Value>& values);
  void fix_defined();
  void find_placeholders();
  void describe(const Space& space);
  [[nodiscard]] Operands operands(const Row& row) const;
  [[nodiscard]] bool allows(const Operands& operands, std::size_t from) const;

  Request request_;
  std::vector<Axis> axes_;
  std::vector<Row> listed_;  // Each has the first axes. With no `configs`, one that is empty.
  std::vector<std::pair<std::string, std::string>> constants_;  // Features, and defines.
  std::vector<proto::Expression> restrictions_;
  std::vector<proto::Expression> block_;
  std::vector<proto::Expression> cluster_;
  std::vector<proto::Expression> shared_bytes_;
  bool has_clusters_ = false;
  std::string text_;
};

}  // namespace kiln::client::tune
