#pragma once

#include <span>

#include "client/tune/workspace.hpp"

namespace kiln::client::tune {

/// What candidates should leave in the outputs, and whether each does.
class Outputs {
 public:
  using Run = std::function<void()>;

  struct Verdict {
    std::optional<std::string> mismatch = {};

    /// What this candidate has shown to be wrong with all that passed before it.
    std::optional<std::string> of_those_before = {};
  };

  /// Throws as Workspace does.
  Outputs(Rig& rig, const Problem& problem, const KernelInfo& kernel, const void* const* arguments,
          std::optional<double> tolerance);

  [[nodiscard]] const Workspace& workspace() const { return workspace_; }

  /// Takes the right values from the caller, one for each output.
  void expect(std::span<const void* const> values);

  /// Runs a candidate by calling `run`, and judges its outputs. The first that passes is run a few
  /// times, and gives the right values if the caller has not.
  Verdict check(const Run& run);

  /// Whether a candidate's outputs can be told right from wrong.
  [[nodiscard]] bool has_right_values() const { return has_right_values_; }

 private:
  struct Compared {
    std::size_t number = 0;  // Its place among the problem's outputs.
    DeviceAddress callers = 0;
    DeviceAddress pristine = 0;
    Rig::Comparison comparison;
    bool starts_filled = false;
  };

  void run_afresh(const Run& run);
  void measure_scale(Compared& output);
  void take_result(const Compared& output) const;
  Verdict count_unwritten();
  std::optional<std::string> find_overwritten(const Run& run);
  [[nodiscard]] std::optional<std::string> find_mismatch(const Compared& output) const;

  Rig& rig_;
  Workspace workspace_;
  std::vector<Compared> compared_;
  std::uint64_t unwritten_ = 0;  // By the candidates that have passed, of a reference's elements.
  bool has_right_values_ = false;
  bool has_reference_ = false;
  bool has_passed_ = false;
};

}  // namespace kiln::client::tune
